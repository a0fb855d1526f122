"""A probe: the request that asks the origin for a page, and leaves the cached copy alone."""

from collections.abc import Mapping
from contextlib import suppress

from bee.cache import expectations
from bee.cache.options import CacheOptions
from bee.http.failures import Failure
from bee.http.messages import FetchError, Response
from bee.urls import BadUrl, canonical

PARAMETER = "bee-probe"
HEADERS = {"Bee-Probe": "1"}
_TEMPORARY = (302, 303, 307)


def url_for(url: str, nonce: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{PARAMETER}={nonce}"


def flaw_of(
    options: CacheOptions, page: Response, found: Mapping[str, str] | None
) -> Failure | None:
    """Why a 2xx from the origin is no good page."""
    flaw = next(expectations.unmet_by_the_origin(options, page, found), None)
    if page.is_blank and page.status == 200:
        flaw = "the page is blank"
    return Failure(flaw, False, page.status) if flaw else None


def validator_of(answer: Response | FetchError) -> str | None:
    """What a cache would send to ask whether its copy is still good."""
    headers = answer.headers if isinstance(answer, Response) else {}
    return headers.get("etag", "").removeprefix("W/") or headers.get("last-modified")


def is_diverted(url: str, answer: Response | FetchError) -> bool:
    """Whether a probe's redirect may only strip its query, or may lead to a maintenance page."""
    return bool(temporary_target(url, answer)) or target(url, answer) == url.partition("?")[0]


def temporary_target(url: str, answer: Response | FetchError) -> str | None:
    is_temporary = isinstance(answer, Response) and answer.status in _TEMPORARY
    return target(url, answer) if is_temporary else None


def target(url: str, answer: Response | FetchError) -> str | None:
    """Without its query, which often names the page that was asked for."""
    if isinstance(answer, Response) and 300 <= answer.status < 400:
        with suppress(KeyError, BadUrl):
            return canonical(answer.headers["location"], url).partition("?")[0]
    return None
