"""The options of a warm, as the command line, Python and HTTP all take them."""

import ipaddress
import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from bee.errors import InvalidInput
from bee.model.states import Engine, Tier
from bee.model.urls import canonical, credentials_of, domain_of, with_scheme
from bee.model.validation import check_headers, first_problem

DEFAULT_LANES = 3
DEFAULT_REST = 0.2
MAX_LANES = 100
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


class Pin(NamedTuple):
    """One `--resolve HOST:PORT:ADDRESS`."""

    host: str
    port: int
    address: str

    @classmethod
    def parse(cls, text: str) -> "Pin":
        try:
            host, port, address = text.split(":", 2)
            return cls(
                host.encode("idna").decode().lower(),
                int(port),
                str(ipaddress.ip_address(address.strip("[]"))),
            )
        except ValueError:
            raise ValueError(
                f"{text!r} is not HOST:PORT:ADDRESS, as in example.com:443:192.0.2.1"
            ) from None


class Options(BaseModel):
    """See docs/cli.md. None stands for a default that depends on the target or the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    tier: Tier = Tier.MEDIUM
    engine: Engine = Engine.HTTP
    page: Annotated[list[Text], BeforeValidator(_as_list)] = []
    concurrency: int = Field(DEFAULT_LANES, ge=1, le=MAX_LANES)
    cooldown: float = Field(DEFAULT_REST, ge=0, le=3600)
    verify: bool = True
    follow_links: bool | None = None
    max_pages: int | None = Field(None, ge=1, le=10**9)
    max_depth: int | None = Field(None, ge=0, le=10_000)
    include: Repeatable = []
    exclude: Repeatable = []
    assets: bool = False
    allow_host: Repeatable = []
    profile: Repeatable = ["desktop"]
    header: Repeatable = Field([], repr=False)
    auth: Text | None = Field(None, repr=False)
    user_agent: Text | None = None
    resolve: Repeatable = []
    ca_bundle: Annotated[str, Field(max_length=2**21), AfterValidator(_storable)] | None = None
    insecure: bool = False
    proxy: Text | None = Field(None, repr=False)
    ignore_robots: bool = False
    retries: int | None = Field(None, ge=0, le=10)
    retry_backoff: float = Field(30, ge=0, le=3600)
    request_timeout: float = Field(30, gt=0, le=600)
    min_warm: float | None = Field(None, ge=0, le=100)
    deadline: float | None = Field(None, gt=0, le=_YEAR)
    at: datetime | None = None
    idempotency_key: Annotated[Text, Field(min_length=1, max_length=200)] | None = None
    dry_run: bool = False
    webhook: Text | None = Field(None, repr=False)

    @field_validator("ca_bundle", mode="before")
    @classmethod
    def _path_as_text(cls, path: object) -> object:
        return path.__fspath__() if hasattr(path, "__fspath__") else path

    @field_validator("header")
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

    @field_validator("proxy")
    @classmethod
    def _proxy_url(cls, url: str | None) -> str | None:
        if url is not None:
            try:
                parts = urlsplit(url)
                usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            except ValueError:
                usable = False
            if not usable:
                raise ValueError("must be a URL such as http://proxy.example.com:3128")
        return url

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

    @field_validator("dry_run")
    @classmethod
    def _has_no_gate(cls, dry_run: bool, info: ValidationInfo) -> bool:
        if dry_run and info.data.get("min_warm") is not None:
            raise ValueError("a dry run warms nothing, so it cannot have a gate")
        return dry_run


def parse_options(keywords: dict[str, Any]) -> Options:
    """Check keywords, where None means "not given"."""
    try:
        return Options(**{name: value for name, value in keywords.items() if value is not None})
    except ValidationError as error:
        key, problem = first_problem(error, Options)
        name = key.partition(".")[0]
        raise InvalidInput(f"Option {name}: {problem}.", name) from None


def parse_headers(lines: list[str]) -> dict[str, str]:
    headers = {}
    for line in lines:
        name, colon, value = line.partition(":")
        if not colon:
            raise ValueError("a header must be written as 'Name: value'")
        headers[name.strip()] = value.strip()
    return check_headers(headers)
