"""BEE_REDIS_URL, read once for both of its users.

redis-py and Celery each take options that the other fails on, and people paste either's URL.
"""

from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    ValidationError,
)

from bee.validation import first_problem

_SCHEMES = {"redis": "redis", "rediss": "rediss", "unix": "unix", "redis+socket": "unix"}
_SET_BY_BEE = {
    *("socket_timeout", "socket_connect_timeout", "socket_read_size", "timeout", "max_connections"),
    *("retry_on_timeout", "retry_on_error", "protocol", "decode_responses"),
}
_Verification = Annotated[
    Literal["none", "optional", "required"],
    BeforeValidator(lambda word: word.lower().removeprefix("ssl.").removeprefix("cert_")),
]


class RedisUrl(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    scheme: str
    host: str
    """For `unix`, the socket's path."""
    port: int
    db: int = Field(ge=0, validation_alias=AliasChoices("db", "virtual_host"))
    username: str = ""
    password: str = Field("", repr=False)
    client_name: str | None = None
    health_check_interval: int | None = Field(None, ge=0)
    socket_keepalive: bool | None = None
    ssl_cert_reqs: _Verification = "required"
    ssl_check_hostname: bool = True
    ssl_ca_certs: FilePath | None = None
    ssl_ca_data: str | None = None
    ssl_ca_path: str | None = None
    ssl_certfile: FilePath | None = None
    ssl_keyfile: FilePath | None = None
    ssl_password: str | None = Field(None, repr=False)
    ssl_ciphers: str | None = None
    ssl_min_version: int | None = None

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises ValueError, with a clause that repeats no password."""
        scheme = _SCHEMES.get(url.partition("://")[0])
        if scheme is None:
            raise ValueError("must start with redis://, rediss:// or unix://")
        try:
            parts = urlsplit(url)
            port = parts.port or 6379
        except ValueError:
            raise ValueError("write redis://USER:PASSWORD@HOST:PORT/0, each part escaped") from None
        values: dict[str, Any] = {
            "username": unquote(parts.username or ""),
            "password": unquote(parts.password or ""),
            **{name: value for name, value in parse_qsl(parts.query) if name not in _SET_BY_BEE},
            "scheme": scheme,
            "host": unquote(parts.path if scheme == "unix" else parts.hostname or "localhost"),
            "port": port,
        }
        if "virtual_host" not in values:
            values.setdefault("db", (scheme != "unix" and parts.path.strip("/")) or 0)
        if scheme != "rediss" and any(name.startswith("ssl") for name in values):
            raise ValueError("has TLS options, so it must start with rediss://")
        try:
            return cls(**values)
        except ValidationError as error:
            raise ValueError("option {}: {}".format(*first_problem(error, cls))) from None

    @property
    def place(self) -> str:
        if self.scheme == "unix":
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def options(self) -> dict[str, Any]:
        """Those that redis-py's connections and Celery's transport know by the same names."""
        names = {"client_name", "health_check_interval"}
        names |= set() if self.scheme == "unix" else {"socket_keepalive"}
        return self.model_dump(include=names, exclude_none=True)

    @property
    def tls_options(self) -> dict[str, Any]:
        if self.scheme != "rediss":
            return {}
        values = self.model_dump(mode="json", exclude_none=True)
        values["ssl_check_hostname"] &= self.ssl_cert_reqs != "none"
        return {name: value for name, value in values.items() if name.startswith("ssl_")}

    def for_redis(self) -> str:
        return self._written(self.scheme, "db")

    def for_celery(self) -> str:
        return self._written(self.scheme.replace("unix", "redis+socket"), "virtual_host")

    def _written(self, scheme: str, db_option: str) -> str:
        login = f"{quote(self.username, '')}:{quote(self.password, '')}@".removeprefix(":@")
        if self.scheme == "unix":
            return f"{scheme}://{login}{quote(self.host)}?{db_option}={self.db}"
        return f"{scheme}://{login}{self.place}/{self.db}"
