"""Settings: arguments, over `BEE_*` variables, over an optional bee.toml."""

import ipaddress
import json
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    ValidationError,
    field_validator,
    model_validator,
)

from bee.errors import InvalidInput
from bee.files import read_text
from bee.redis_url import RedisUrl
from bee.tiers import Engine, Tier
from bee.validation import Headers, first_problem

_WEIGHTED_TIERS = (Tier.HIGH, Tier.MEDIUM, Tier.LOW)
_Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _setting(default: Any, text: str, **rules: Any) -> Any:
    return Field(default, description=text, **rules)


class Settings(BaseModel):
    """Build it with `load_settings`. `make docs` puts the descriptions in the manual."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)

    database_url: str | None = _setting(
        None, "PostgreSQL 13 or later, as `postgresql://…`. Set both URLs, or neither", repr=False
    )
    redis_url: str | None = _setting(
        None, "Redis 6.2 or later, as `redis://…`, `rediss://…` or `unix://…`", repr=False
    )
    embedded: Literal["auto", "never"] = _setting("auto", "`never` makes missing URLs an error")
    home: Path | None = _setting(
        None,
        "The folder of the embedded stack and of the login. Without it, "
        "`$XDG_STATE_HOME/bee` or `~/.local/state/bee`",
    )
    idle_seconds: float = _setting(60, "Idle time before the embedded stack stops", gt=0)
    submit_seconds: float = _setting(
        3, "How long a submission waits for servers that do not answer", gt=0, le=3600
    )
    celery_config: FilePath | None = _setting(
        None, "A Python file whose variables overrule Bee's Celery settings"
    )
    log_format: Literal["text", "json"] = _setting(
        "text", "Or `json`, for workers, beat and the API"
    )

    max_consumers: int = _setting(
        25, "A worker's most consumers. Slow sites get four times as many more", ge=1, le=1000
    )
    min_consumers: int = _setting(3, "The lowest ceiling on the fleet's consumers", ge=1)
    consumers_per_job: int = _setting(3, "What each running job adds to that ceiling", ge=1)
    http_limit: int = _setting(50, "A worker's most consumers for `http`", ge=1, le=1000)
    browser_limit: int = _setting(10, "A worker's most open pages for `browser`", ge=1, le=100)
    stealth_limit: int = _setting(5, "A worker's most open pages for `stealth`", ge=1, le=100)
    engines: tuple[Engine, ...] = _setting(
        (), "The engines that a worker serves. Without it, all that are installed"
    )
    chromium: str | None = _setting(None, "The browser's program. Without it, the one on `PATH`")
    browser_sandbox: bool = _setting(True, "Whether Chromium has its own sandbox")
    worker_group: str | None = _setting(
        None, "Workers with the same name share one worker's consumers"
    )
    tier_weights: dict[Tier, _Weight] = _setting(
        dict(zip(_WEIGHTED_TIERS, (70.0, 20.0, 10.0), strict=True)),
        "The shares of the tiers; also as `70,20,10`",
    )
    ultra_max_seconds: float = _setting(
        1800, "The longest that an Ultra job makes all others wait", ge=0
    )
    lease_seconds: float = _setting(10, "Silence after which a worker counts as dead", ge=2)

    reread_seconds: float = _setting(
        900, "How often a kept job reads robots.txt and its sitemaps again", ge=1
    )
    alert_seconds: float = _setting(
        30, "How long a kept site is below its gate before an alert", ge=1
    )
    max_retries: int = _setting(3, "The default of `--retries`", ge=0, le=10)
    dead_letter_days: float = _setting(7, "How long dead letters are kept", gt=0)
    retention_days: float | None = _setting(
        None, "How long ended jobs and their results are kept. Without it, for ever", gt=0
    )
    reindex_hour: int | None = _setting(
        3, "The hour, in UTC, in which indexes are rebuilt", ge=0, le=23
    )

    organisation: str | None = _setting(
        None, "The organisation that the command line and Python act as"
    )
    rate_limit: int = _setting(100, "The tokens in an organisation's bucket", ge=1)
    rate_window: float = _setting(60, "The seconds in which that bucket refills", gt=0)
    host: str = _setting("127.0.0.1", "Where the API and Flower listen")
    api_port: int = _setting(8400, "The port of the API and the dashboard", ge=1, le=65535)
    flower_port: int = _setting(5555, "Flower's port", ge=1, le=65535)
    flower_url: str | None = _setting(
        None,
        "Where the dashboard links to Flower. Without it, `/flower/`, "
        "which leads to Flower's port unless a proxy serves it",
        pattern="^https?://",
    )
    login: str | None = _setting(
        None,
        "`USER:PASSWORD` for the dashboard and Flower. Without it, Bee makes one. "
        "Flower's own `--basic_auth` and `--auth` overrule it there",
        repr=False,
    )
    allowed_hosts: tuple[str, ...] = _setting(
        (), "Names that the dashboard answers to, besides loopback and `BEE_HOST`. Others get 400"
    )

    auth: str | None = _setting(
        None, "The default of `--auth`, for every site that the command warms", repr=False
    )
    profiles: dict[str, Headers] = _setting({}, "Profiles of your own, as JSON", repr=False)
    allow_networks: tuple[str, ...] = _setting(
        (), "Private networks, as CIDRs, that jobs from the API or the dashboard may reach"
    )

    @field_validator("database_url")
    @classmethod
    def _postgresql_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        scheme, _, rest = url.partition("://")
        if scheme not in ("postgres", "postgresql", "postgresql+psycopg2"):
            raise ValueError("must start with postgresql:// or postgres://")
        return f"postgresql://{rest}"

    @field_validator("redis_url")
    @classmethod
    def _redis_url(cls, url: str | None) -> str | None:
        if url is not None:
            RedisUrl.parse(url)
        return url

    @field_validator("tier_weights", mode="before")
    @classmethod
    def _weights_in_any_spelling(cls, weights: object) -> object:
        if isinstance(weights, str):
            parts = weights.strip("{}[] ").replace('"', "").replace("/", ",").split(",")
            named = [part.replace(":", "=").split("=") for part in parts]
            if all(len(pair) == 2 for pair in named):
                return {tier.strip().lower(): weight for tier, weight in named}
            weights = parts
        if isinstance(weights, list | tuple):
            if len(weights) != len(_WEIGHTED_TIERS):
                raise ValueError("needs three weights, for high, medium and low, as in 70,20,10")
            return dict(zip(_WEIGHTED_TIERS, weights, strict=True))
        return weights

    @field_validator("tier_weights")
    @classmethod
    def _usable_weights(cls, weights: dict[Tier, float]) -> dict[Tier, float]:
        if set(weights) != set(_WEIGHTED_TIERS):
            raise ValueError("needs a weight for each of high, medium and low, and no other")
        if not any(weights.values()):
            raise ValueError("the weights cannot all be zero")
        return weights

    @field_validator("allow_networks", "allowed_hosts", "engines", mode="before")
    @classmethod
    def _listed(cls, items: object) -> object:
        if isinstance(items, str):
            return items.strip("[]").replace('"', "").replace(",", " ").split()
        return items

    @field_validator("allow_networks")
    @classmethod
    def _networks(cls, networks: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(str(ipaddress.ip_network(cidr, strict=False)) for cidr in networks)

    @field_validator("login")
    @classmethod
    def _user_and_password(cls, login: str | None) -> str | None:
        if login is not None and not re.fullmatch("[^:]+:.+", login):
            raise ValueError("must be USER:PASSWORD")
        return login

    @model_validator(mode="after")
    def _both_servers_or_neither(self) -> Self:
        if (self.database_url is None) != (self.redis_url is None):
            missing = "BEE_REDIS_URL" if self.database_url else "BEE_DATABASE_URL"
            raise ValueError(
                f"{missing} is missing: set both BEE_DATABASE_URL and BEE_REDIS_URL, "
                "or neither to use the embedded stack"
            )
        if self.database_url is None and self.embedded == "never":
            raise ValueError(
                "BEE_EMBEDDED=never forbids the embedded stack: "
                "set BEE_DATABASE_URL and BEE_REDIS_URL"
            )
        return self

    @property
    def is_embedded(self) -> bool:
        return self.database_url is None

    def engine_limit(self, engine: Engine) -> int:
        """The most consumers of an engine that one worker hosts."""
        limit: int = getattr(self, f"{engine}_limit")
        return limit


def load_settings(**arguments: Any) -> Settings:
    """Read the settings, or raise InvalidInput naming the variable or key at fault."""
    path = config_path()
    from_file = read_config(path) if path.exists() or os.environ.get("BEE_CONFIG") else {}
    # A site is checked when it is used, as its variables may be set only then.
    from_file.pop("sites", None)
    from_environment = _read_variables()
    given = {name: value for name, value in arguments.items() if value is not None}
    try:
        return Settings(**{**from_file, **from_environment, **given})
    except ValidationError as error:
        key, problem = first_problem(error, Settings)
        name = key.partition(".")[0]
        if name in from_environment and name not in given:
            problem = f"BEE_{name.upper()}: {problem}"
        elif key:
            problem = f"{key}: {problem}" if name in given else f"{path}, key {key}: {problem}"
        raise InvalidInput(f"{problem}.", key or None) from None


def _read_variables() -> dict[str, Any]:
    variables = {name.upper(): value for name, value in os.environ.items() if value}
    names = {f"BEE_{name.upper()}": name for name in Settings.model_fields}
    found = {names[variable]: variables[variable] for variable in names.keys() & variables.keys()}
    if "profiles" in found:
        try:
            found["profiles"] = json.loads(found["profiles"])
        except ValueError as error:
            raise InvalidInput(f"BEE_PROFILES is not valid JSON: {error}.") from None
    return found


_MAX_CONFIG_BYTES = 4 * 2**20
"""Room for ten thousand sites. Parsing takes twenty times a file's size in memory."""


def config_path() -> Path:
    return Path(os.environ.get("BEE_CONFIG") or "bee.toml")


def read_config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limit=_MAX_CONFIG_BYTES))
    except OSError as error:
        raise InvalidInput(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}.") from None
