"""The options of a warm. The command line, Python, HTTP and schedules all take them from here."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    field_validator,
)

from bee.cache.purges import Purge
from bee.errors import InvalidInput
from bee.http.connect_to import ConnectTo, Pin
from bee.http.proxies import parse_proxies
from bee.limits import DEFAULT_COOLDOWN, DEFAULT_LANES, MAX_LANES
from bee.tiers import Engine, Tier
from bee.urls import canonical, credentials_of, domain_of, with_scheme
from bee.validation import check_headers, first_problem

_YEAR = 366 * 86400


def _storable(text: str) -> str:
    if re.search("[\x00\ud800-\udfff]", text):
        raise ValueError("holds a NUL or a broken character")
    return text


def _as_list(value: object) -> object:
    if isinstance(value, dict):
        return [f"{name}: {item}" for name, item in value.items()]
    return [value] if isinstance(value, str) else value


Text = Annotated[str, Field(max_length=8192), AfterValidator(_storable)]
Repeatable = Annotated[list[Text], BeforeValidator(_as_list), Field(max_length=200)]
_TEXT = {"type": "string", "maxLength": 8192}
_ONE_OR_MORE = WithJsonSchema(
    {"anyOf": [_TEXT, {"type": "array", "items": _TEXT, "maxItems": 200}, {"type": "null"}]}
)


def _option(default: Any, value: str | None, text: str, **limits: Any) -> Any:
    """`value` is what `--help` calls the option's value, if it has one that is no choice."""
    extra: Any = {"x-value": value} if value else None
    return Field(default, description=text, json_schema_extra=extra, **limits)


class SharedOptions(BaseModel):
    """The options that become fields of the job's `JobSpec` as they are."""

    verify: bool = _option(True, None, "Request a miss again until it is a hit.")
    follow_links: bool | None = _option(
        None,
        None,
        "Also warm the pages that pages link to. "
        "Default: with no sitemap, or to replace or keep a site.",
    )
    max_depth: int | None = _option(
        None, "N", "Links to follow in a row. Default: 20.", ge=0, le=10_000
    )
    include: Repeatable = _option([], "GLOB", "Only URLs whose path and query match.")
    exclude: Repeatable = _option([], "GLOB", "No URL whose path and query match.")
    expect: Repeatable = _option([], "TEXT", "Each HTML page must contain this text.")
    reject: Repeatable = _option([], "TEXT", "No page may contain this text.")
    expect_header: Repeatable = _option([], "'K: V'", "Each page must carry this header.")
    max_age: int | None = _option(
        None, "SECONDS", "Fail a page whose copy was stored longer ago.", ge=0, le=10 * _YEAR
    )
    purge: Purge | None = _option(None, "|".join(Purge), "Purge each page just before warming it.")
    assets: bool = _option(False, None, "Also warm styles, scripts, images and fonts.")
    insecure: bool = _option(False, None, "Accept any certificate.")
    ignore_robots: bool = _option(False, None, "Pass over robots.txt, on your own site.")
    retry_backoff: float = _option(
        30,
        "SECONDS",
        "The wait before the first retry. Each later one is 4 times as long.",
        ge=0,
        le=3600,
    )
    request_timeout: float = _option(
        30, "SECONDS", "The time that one whole request may take.", gt=0, le=600
    )
    dry_run: bool = _option(False, None, "List the URLs, and request no page.")
    keep: bool = _option(False, None, "Go on keeping each page warm, until the job is cancelled.")
    ttl: float | None = _option(
        None, "SECONDS", "With --keep: the cache's real lifetime.", ge=2, le=_YEAR
    )
    site: Text | None = _option(None, "NAME", "Take the target and options from bee.toml.")
    tier: Tier = _option(Tier.MEDIUM, None, "The job's share of the workers.")
    engine: Engine = _option(Engine.HTTP, None, "How to fetch pages.")
    max_pages: int | None = _option(
        None,
        "N",
        "Stop at so many. Default: 100,000 when following links, else no limit.",
        ge=1,
        le=10**9,
    )
    min_warm: float | None = _option(
        None, "PERCENT", "Exit 0 if this much is proven warm, and 4 if not.", ge=0, le=100
    )
    deadline: float | None = _option(
        None,
        "SECONDS",
        "Fail the job this long after its start time, and its open tasks too.",
        gt=0,
        le=_YEAR,
    )


class Options(SharedOptions):
    """None stands for a default that depends on the target or the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    page: Annotated[list[Text], BeforeValidator(_as_list)] = _option(
        [], "URL", "Warm just this page, even a home page."
    )
    base: Text | None = _option(None, "URL", "The origin of bare paths in a file.")
    column: Text | None = _option(
        None, "NAME", "The column of a file that holds the URLs: its heading, or number."
    )
    traffic: Repeatable = _option(
        [], "FILE", "Access logs, or a table of visits. The most visited go first."
    )
    visits_column: Text | None = _option(
        None, "NAME", "The column of a table that holds the visits."
    )
    concurrency: Annotated[int, Field(ge=1, le=MAX_LANES)] | Literal["auto"] = _option(
        DEFAULT_LANES, "N|auto", "Requests at once. auto finds what the origin can bear."
    )
    cooldown: float = _option(
        DEFAULT_COOLDOWN, "SECONDS", "The wait after each response; 0 with auto.", ge=0, le=3600
    )
    allow_host: Repeatable = _option([], "HOST", "Another host whose assets are loaded and warmed.")
    profile: Repeatable = _option(
        [], "NAME", "desktop, mobile, or one from bee.toml. Default: the five common browsers."
    )
    header: Repeatable = _option(
        [], "'K: V'|@FILE", "A secret header, for the job's own site alone.", repr=False
    )
    refresh_header: Repeatable = _option(
        [], "'K: V'|@FILE", "A secret header that makes the cache fetch a page anew.", repr=False
    )
    auth: Text | None = _option(
        None, "USER:PASSWORD", "Basic authentication. Or set BEE_AUTH.", repr=False
    )
    user_agent: Text | None = _option(None, "TEXT", "Send this User-Agent, and not the profile's.")
    resolve: Repeatable = _option(
        [], "HOST:PORT:ADDRESS", "Connect there: one for each cache node."
    )
    connect_to: Repeatable = _option(
        [], "HOST:PORT:HOST2:PORT2", "As in curl: a cache on another port or name."
    )
    ca_bundle: Annotated[str, Field(max_length=2**21), AfterValidator(_storable)] | None = _option(
        None, "FILE", "Trust these certificates."
    )
    proxy: Annotated[Repeatable, _ONE_OR_MORE] = _option(
        [], "[NAME=]URL", "Send requests through it: one for each region.", repr=False
    )
    retries: int | None = _option(
        None, "N", "Retries for each failing page. Default: BEE_MAX_RETRIES, or 3.", ge=0, le=10
    )
    at: datetime | None = _option(
        None, "TIME", "Start later, as in 2030-01-31T04:00+01:00, or in local time."
    )
    idempotency_key: Annotated[Text, Field(min_length=1, max_length=200)] | None = _option(
        None, "KEY", "The same key and domain give the earlier job, if it proves the same."
    )
    webhook: Text | None = _option(None, "URL", "POST the job there when it ends.", repr=False)

    @property
    def lanes_and_cooldown(self) -> tuple[int, float]:
        """With auto, the most lanes and the least cooldown."""
        if self.concurrency != "auto":
            return self.concurrency, self.cooldown
        return MAX_LANES, self.cooldown if "cooldown" in self.model_fields_set else 0

    @field_validator("ca_bundle", mode="before")
    @classmethod
    def _path_as_text(cls, path: object) -> object:
        return path.__fspath__() if hasattr(path, "__fspath__") else path

    @field_validator("traffic", mode="before")
    @classmethod
    def _paths_as_text(cls, paths: object) -> object:
        listed = paths if isinstance(paths, list | tuple) else [paths]
        return [cls._path_as_text(path) for path in listed]

    @field_validator("proxy", mode="before")
    @classmethod
    def _proxies_as_text(cls, proxies: object) -> object:
        if isinstance(proxies, dict):
            return [f"{name}={url}" for name, url in proxies.items()]
        return [] if proxies is None else proxies

    @field_validator("expect", "reject")
    @classmethod
    def _not_empty(cls, texts: list[str]) -> list[str]:
        if not all(map(str.strip, texts)):  # A variable that was never set, most likely.
            raise ValueError("the text is empty")
        return texts

    @field_validator("expect_header")
    @classmethod
    def _expected_headers(cls, lines: list[str]) -> list[str]:
        parse_headers(lines)
        if not all(line.partition(":")[2].strip() for line in lines):
            raise ValueError("the header has no value")
        return lines

    @field_validator("refresh_header")
    @classmethod
    def _not_with_a_purge(cls, lines: list[str], info: ValidationInfo) -> list[str]:
        if lines and info.data.get("purge"):
            raise ValueError(
                "cannot go with purge. For two caches in a row, run one job for each, "
                "the inner one first"
            )
        return lines

    @field_validator("header", "refresh_header")
    @classmethod
    def _header_lines(cls, lines: list[str]) -> list[str]:
        parse_headers([line for line in lines if not line.startswith("@")])
        return lines

    @field_validator("user_agent")
    @classmethod
    def _user_agent(cls, agent: str | None) -> str | None:
        check_headers({"User-Agent": agent or ""})
        return agent

    @field_validator("auth")
    @classmethod
    def _user_and_password(cls, auth: str | None) -> str | None:
        if auth is not None and ":" not in auth:
            raise ValueError("must be USER:PASSWORD")
        return auth

    @field_validator("resolve")
    @classmethod
    def _pins(cls, pins: list[str]) -> list[str]:
        for pin in pins:
            Pin.parse(pin)
        return pins

    @field_validator("connect_to")
    @classmethod
    def _connect_to_rules(cls, rules: list[str]) -> list[str]:
        for rule in rules:
            ConnectTo.parse(rule)
        return rules

    @field_validator("proxy")
    @classmethod
    def _proxies(cls, proxies: list[str]) -> list[str]:
        parse_proxies(proxies)
        return proxies

    @field_validator("allow_host")
    @classmethod
    def _domains(cls, hosts: list[str]) -> list[str]:
        return [domain_of(canonical(with_scheme(host))) for host in hosts]

    @field_validator("webhook")
    @classmethod
    def _webhook_url(cls, url: str | None) -> str | None:
        if url and credentials_of(url):
            raise ValueError("cannot hold a password: check the signature instead")
        return None if url is None else canonical(url)

    @field_validator("at", mode="wrap")
    @classmethod
    def _local_time_unless_zoned(
        cls, given: object, parse: ValidatorFunctionWrapHandler
    ) -> datetime | None:
        with suppress(ValidationError):
            at: datetime | None = parse(given)
            if at is None or 2000 <= at.year <= 2200:
                return at and at.astimezone()
        raise ValueError("must be a date and time such as 2030-01-31T04:00+01:00")

    @field_validator("concurrency", mode="wrap")
    @classmethod
    def _lanes_or_auto(cls, given: object, parse: ValidatorFunctionWrapHandler) -> object:
        with suppress(ValidationError):
            return parse(given)
        raise ValueError(f"must be auto, or a whole number from 1 to {MAX_LANES}")

    @field_validator("keep")
    @classmethod
    def _with_checks(cls, keep: bool, info: ValidationInfo) -> bool:
        if keep and (info.data.get("dry_run") or not info.data.get("verify", True)):
            raise ValueError(
                "needs each page requested and checked: leave out dry_run and no_verify"
            )
        return keep

    @field_validator("ttl")
    @classmethod
    def _only_to_keep(cls, ttl: float | None, info: ValidationInfo) -> float | None:
        if ttl is not None and not info.data.get("keep"):
            raise ValueError("applies only with keep")
        return ttl

    @field_validator("min_warm")
    @classmethod
    def _not_for_a_dry_run(cls, percent: float | None, info: ValidationInfo) -> float | None:
        if percent is not None and info.data.get("dry_run"):
            raise ValueError("a dry run warms nothing, so it cannot have a gate")
        return percent


def parse_options(keywords: dict[str, Any]) -> Options:
    """Check keywords, where None means "not given"."""
    try:
        return Options(**{name: value for name, value in keywords.items() if value is not None})
    except ValidationError as error:
        key, problem = first_problem(error, Options)
        name = key.partition(".")[0]
        raise InvalidInput(f"Option {name}: {problem}.", name) from None


def parse_headers(lines: list[str]) -> dict[str, str]:
    """A name that is repeated gets all its values, joined as HTTP joins them."""
    headers: dict[str, str] = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon:
            raise ValueError("a header must be written as 'Name: value'")
        name = name.strip()
        name = next((seen for seen in headers if seen.lower() == name.lower()), name)
        joint = "; " if name.lower() == "cookie" else ", "
        headers[name] = joint.join(filter(None, [headers.get(name), value.strip()]))
    return check_headers(headers)
