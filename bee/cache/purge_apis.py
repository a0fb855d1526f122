"""The purge calls of Cloudflare's and Fastly's APIs."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import requests
import tenacity
from requests.adapters import HTTPAdapter

from bee.cache.purges import Purge, PurgeAccount
from bee.http.failures import retry_after
from bee.urls import origin_of

_TIMEOUT = 10
_TRIES = 3
LONGEST_CALL = _TRIES * (2 * _TIMEOUT + 1)
_WAIT_IF_UNTOLD = 30


class _Unquoting(HTTPAdapter):
    """Unquotes a path as it leaves, so that one that was quoted whole is sent byte for byte.

    requests and urllib3 both respell escapes, which would purge another cache key.
    """

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        pool.ConnectionCls = _unquoting(type(pool).ConnectionCls)
        return pool


@cache
def _unquoting(usual: Any) -> type:
    def putrequest(self: object, method: str, url: str, **options: bool) -> None:
        usual.putrequest(self, method, unquote(url), **options)

    return type(usual.__name__, (usual,), {"putrequest": putrequest})


_session = requests.Session()
_session.mount("http://", _Unquoting())
_session.mount("https://", _Unquoting())


class Call(NamedTuple):
    path: str
    headers: dict[str, str]
    body: object = None


class Vendor(NamedTuple):
    name: str
    call: Callable[[PurgeAccount, Sequence[str], bool], Call]
    """Builds the API call from the account, the URLs, and whether the job warms assets."""
    accepts: Callable[[dict[str, Any]], bool]
    """Whether the JSON of a 2xx answer says that the purge was made."""
    urls_a_call: int
    calls_a_second: int
    advice: str


def _cloudflare(account: PurgeAccount, urls: Sequence[str], has_assets: bool) -> Call:
    # Its cache key holds the Origin header, which browsers send for fonts and modules.
    # Its API takes a list of strings or a list of objects, and no mixture.
    by_origin = [{"url": url, "headers": {"Origin": origin_of(url)}} for url in urls]
    return Call(
        f"zones/{account.zone}/purge_cache",
        {"Authorization": f"Bearer {account.token}"},
        {"files": [*({"url": url} for url in urls), *by_origin] if has_assets else list(urls)},
    )


def _fastly(account: PurgeAccount, urls: Sequence[str], _has_assets: bool) -> Call:
    path = f"purge/{quote(urls[0].partition('://')[2], safe='')}"
    return Call(path, {"Fastly-Key": account.token, "Fastly-Soft-Purge": "1"})


VENDORS = {
    # 1,200 calls in five minutes, for all of a user's programs: half are left to the others.
    Purge.CLOUDFLARE: Vendor(
        "Cloudflare",
        _cloudflare,
        lambda answer: answer.get("success") is True,
        100,
        2,
        "Check CLOUDFLARE_ZONE_ID, and that CLOUDFLARE_API_TOKEN has the Cache Purge permission.",
    ),
    # 100,000 purges an hour.
    Purge.FASTLY: Vendor(
        "Fastly",
        _fastly,
        lambda answer: answer.get("status") == "ok",
        1,
        20,
        "Check that FASTLY_API_TOKEN has the purge_select scope for this service.",
    ),
}


class PurgeError(Exception):
    """A purge failed, and may work later. The message holds no token."""


class Refused(PurgeError):
    pass


class Throttled(PurgeError):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


@tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: type(error) is PurgeError),
    stop=tenacity.stop_after_attempt(_TRIES),
    wait=tenacity.wait_random(0.5, 1),
    reraise=True,
)
def purge(kind: Purge, account: PurgeAccount, urls: Sequence[str], *, has_assets: bool) -> None:
    name = VENDORS[kind].name
    path, headers, body = VENDORS[kind].call(account, urls, has_assets)
    try:
        response = _session.post(
            f"{account.api}/{path}",
            json=body,
            headers=headers | {"Accept": "application/json"},
            auth=lambda request: request,  # Or ~/.netrc could replace the token.
            timeout=_TIMEOUT,
            allow_redirects=False,
        )
    except requests.RequestException as error:
        raise PurgeError(f"{name}'s API is out of reach ({type(error).__name__})") from None
    status, answer = response.status_code, _json_of(response)
    if 200 <= status < 300 and VENDORS[kind].accepts(answer):
        return
    wait = retry_after(response.headers.get("Retry-After"), time.time())
    if status == 429 or (status >= 500 and wait):
        raise Throttled(wait or _WAIT_IF_UNTOLD)
    said = f"HTTP {status}{_message_in(answer)}".replace(account.token, "…")[:200]
    if status >= 500 or status == 408:
        raise PurgeError(f"{name}'s API answers {said}")
    raise Refused(f"{name} refused the purge ({said}). {VENDORS[kind].advice}")


def _json_of(response: requests.Response) -> dict[str, Any]:
    try:
        answer = response.json()
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}


def _message_in(answer: dict[str, Any]) -> str:
    match answer:
        case {"errors": [{"message": message}, *_]} | {"msg": message}:
            return f": {message}"
    return ""
