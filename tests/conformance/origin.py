"""An origin with each kind of page. It answers conditional requests, as real ones do."""

import time
from email.utils import formatdate

from tests.support.site import Reply

_CONTROL = "Cache-Control"
_SLOW = 2.2
_SHORT_LIVED = {
    "expired": "max-age=1",
    "expired, with `stale-while-revalidate`": "max-age=1, stale-while-revalidate=60",
}
VISITED_BEFORE = ("already cached", *_SHORT_LIVED)

# Laid over `public, max-age=600`.
KINDS = {
    "plain": {},
    "already cached": {},
    "`max-age=0, s-maxage=600`": {_CONTROL: "max-age=0, s-maxage=600"},
    "only `Expires`": {_CONTROL: None, "Expires": formatdate(time.time() + 9999, usegmt=True)},
    "only `ETag`": {_CONTROL: None},
    "no headers": {_CONTROL: None, "ETag": None},
    "slow": {},
    "slow and `private`": {_CONTROL: "private"},
    "slow and revalidated": {_CONTROL: "max-age=0, must-revalidate"},
    "revalidated": {_CONTROL: "max-age=0, must-revalidate"},
    "`no-cache`": {_CONTROL: "no-cache"},
    "`no-store`": {_CONTROL: "no-store"},
    "`private`": {_CONTROL: "private"},
    "`private`, with its own `Age: 30`": {_CONTROL: "private", "Age": "30"},
    "with its own `Age: 30`": {"Age": "30"},
    "`Set-Cookie`": {"Set-Cookie": "id=1"},
    **{
        f"`Vary: {name}`": {"Vary": name}
        for name in ("Accept-Encoding", "Accept", "User-Agent", "*")
    },
    **{kind: {} for kind in _SHORT_LIVED},
}
PATHS = {kind: f"/{number}" for number, kind in enumerate(KINDS)}


def serve_every_kind(site):
    for kind, path in PATHS.items():
        site.serve_with(path, lambda seen, kind=kind: _answer(site, kind, seen))


def requests_for(site, kind):
    return sum(seen.path == PATHS[kind] for seen in list(site.requests))


def _answer(site, kind, seen):
    headers = {"Date": formatdate(usegmt=True), "ETag": '"same"', **KINDS[kind]}
    if kind in _SHORT_LIVED and requests_for(site, kind) == 1:
        headers[_CONTROL] = _SHORT_LIVED[kind]
    status = 304 if seen.headers.get("if-none-match") == '"same"' else 200
    return Reply(f"<p>{kind}", status, headers, _SLOW if kind.startswith("slow") else 0)
