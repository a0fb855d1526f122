"""`Options` as keywords, for type checkers and editors. A test holds the two together."""

from collections.abc import Sequence
from datetime import datetime
from os import PathLike
from typing import Literal, TypedDict

from bee.cache.purges import Purge, PurgeName
from bee.tiers import Engine, Tier

_Texts = str | Sequence[str] | None
_Pairs = _Texts | dict[str, str]
_File = str | PathLike[str]


class WarmOptions(TypedDict, total=False):
    """The options of `bee warm`. None stands for the default."""

    allow_host: _Texts
    assets: bool | None
    at: datetime | str | None
    auth: str | None
    base: str | None
    ca_bundle: _File | None
    column: str | None
    concurrency: int | Literal["auto"] | None
    connect_to: _Texts
    cooldown: float | None
    deadline: float | None
    dry_run: bool | None
    engine: Engine | Literal["http", "browser", "stealth"] | None
    exclude: _Texts
    expect: _Texts
    expect_header: _Pairs
    follow_links: bool | None
    header: _Pairs
    idempotency_key: str | None
    ignore_robots: bool | None
    include: _Texts
    insecure: bool | None
    keep: bool | None
    max_age: int | None
    max_depth: int | None
    max_pages: int | None
    min_warm: float | None
    page: _Texts
    profile: _Texts
    proxy: _Pairs
    purge: Purge | PurgeName | None
    refresh_header: _Pairs
    reject: _Texts
    request_timeout: float | None
    resolve: _Texts
    retries: int | None
    retry_backoff: float | None
    site: str | None
    tier: Tier | Literal["ultra", "high", "medium", "low"] | None
    traffic: _File | Sequence[_File] | None
    ttl: float | None
    user_agent: str | None
    verify: bool | None
    visits_column: str | None
    webhook: str | None
