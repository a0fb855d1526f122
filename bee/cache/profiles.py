"""The headers that visitors' browsers send. A cache keys on the exact strings."""

import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache

from bee.cache.attempts import AttemptState
from bee.cache.visitors import APPLE, BROWSERS, PROFILES, Visitor
from bee.http.messages import Use
from bee.tiers import Engine
from bee.urls import host_and_port, origin_of
from bee.version import VERSION

CHROME_VERSION = "156"
BRANDS = (("Not:A-Brand", "8"), ("Chromium", CHROME_VERSION), ("Google Chrome", CHROME_VERSION))
_PLATFORMS = {"Android": "Android", "Windows": "Windows", "Macintosh": "macOS"}
_CHROME = f"AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{CHROME_VERSION}.0.0.0"
_WEBKIT = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6"
AGENTS = {
    Visitor.CHROME: f"Mozilla/5.0 (X11; Linux x86_64) {_CHROME} Safari/537.36",
    Visitor.ANDROID: f"Mozilla/5.0 (Linux; Android 10; K) {_CHROME} Mobile Safari/537.36",
    Visitor.FIREFOX: "Mozilla/5.0 (X11; Linux x86_64; rv:153.0) Gecko/20100101 Firefox/153.0",
    Visitor.SAFARI: f"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) {_WEBKIT} Safari/605.1.15",
    Visitor.IPHONE: (
        f"Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) {_WEBKIT} Mobile/15E148 "
        "Safari/604.1"
    ),
}
_SIGNATURE = f"Bee/{VERSION} (cache warmer)"
"""Follows a browser's User-Agent, which device detection needs, to say who is really asking."""
_PLAIN_PAGE = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_STYLE = "text/css,*/*;q=0.1"
_CHROME_ACCEPTS = {
    "document": (
        "text/html,application/xhtml+xml,application/xml;q=0.9,image/jxl,image/avif,image/webp,"
        "image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"
    ),
    "image": "image/jxl,image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8",
    "style": _STYLE,
}
_FIREFOX_ACCEPTS = {
    "document": _PLAIN_PAGE,
    "image": "image/avif,image/webp,image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5",
    "style": _STYLE,
    "font": "application/font-woff2;q=1.0,application/font-woff;q=0.9,*/*;q=0.8",
    "video": "video/webm,video/ogg,video/*;q=0.9,application/ogg;q=0.7,audio/*;q=0.6,*/*;q=0.5",
    "audio": (
        "audio/webm,audio/ogg,audio/wav,audio/*;q=0.9,application/ogg;q=0.7,video/*;q=0.6,*/*;q=0.5"
    ),
}
_SAFARI_ACCEPTS = {
    "document": _PLAIN_PAGE,
    "image": (
        "image/webp,image/avif,image/jxl,image/heic,image/heic-sequence,video/*;q=0.8,image/png,"
        "image/svg+xml,image/*;q=0.8,*/*;q=0.5"
    ),
    "style": _STYLE,
}
_DOCUMENT = Use("document", "navigate")
_MEDIA = ("video", "audio")
_NO_ORIGIN_AT_HOME = ("empty", "manifest", "track", *_MEDIA)
"""Chrome sends Origin with these only to another origin."""
_SECOND_LEVELS = ("ac", "co", "com", "edu", "go", "gov", "ne", "net", "or", "org")


def overlay(*layers: dict[str, str]) -> dict[str, str]:
    """Later layers win, whatever the case of their names."""
    by_name = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
    return dict(by_name.values())


def browser_headers(
    profile: str,
    url: str,
    engine: Engine,
    use: Use | None = None,
    own: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """What a browser, or a profile's first one, sends. A profile from the settings is Chrome.

    `own` are the headers that will be laid over these: client hints follow their User-Agent.
    """
    browser = profile if isinstance(profile, Visitor) else PROFILES.get(profile, BROWSERS)[0]
    agent = AGENTS[browser] if engine == Engine.STEALTH else f"{AGENTS[browser]} {_SIGNATURE}"
    agent = next(
        (text for name, text in (own or {}).items() if name.lower() == "user-agent"), agent
    )
    return dict(_headers(browser, agent, origin_of(url), use or _DOCUMENT))


@lru_cache(maxsize=1024)
def _headers(browser: Visitor, agent: str, origin: str, use: Use) -> dict[str, str]:
    is_apple, is_firefox = browser in APPLE, browser == Visitor.FIREFOX
    accepts = _SAFARI_ACCEPTS if is_apple else _FIREFOX_ACCEPTS if is_firefox else _CHROME_ACCEPTS
    headers = {
        "User-Agent": agent,
        "Accept": accepts.get("document" if use.mode == "navigate" else use.destination, "*/*"),
        "Accept-Encoding": "gzip, deflate, br" if is_apple else "gzip, deflate, br, zstd",
        "Accept-Language": "en-US,en;q=0.9",
    }
    page = use.origin or origin
    if use.mode == "navigate" and not (is_apple and origin.startswith("https:")):
        headers["Upgrade-Insecure-Requests"] = "1"
    if use.mode == "cors" and (page != origin or use.destination not in _NO_ORIGIN_AT_HOME):
        headers["Origin"] = page
    # Browsers keep Brotli, Zstandard, client hints and Sec-Fetch for secure origins.
    if origin.startswith("https:") or _is_local(origin.split("/")[2]):
        headers |= _client_hints(agent) | {
            "Sec-Fetch-Site": "none" if use == _DOCUMENT else _relation(page, origin),
            "Sec-Fetch-Mode": use.mode,
            "Sec-Fetch-Dest": "empty" if use.destination == "fetch" else use.destination,
        }
        if use == _DOCUMENT and not is_apple:
            headers["Sec-Fetch-User"] = "?1"
    else:
        headers["Accept-Encoding"] = "gzip, deflate"
    if use.destination in _MEDIA or (is_firefox and use.destination == "font"):
        headers["Accept-Encoding"] = "identity"
    return headers


def _client_hints(agent: str) -> dict[str, str]:
    if "Chrome/" not in agent:
        return {}
    platform = next((name for word, name in _PLATFORMS.items() if word in agent), "Linux")
    return {
        "sec-ch-ua": ", ".join(f'"{brand}";v="{version}"' for brand, version in BRANDS),
        "sec-ch-ua-mobile": "?1" if "Mobile" in agent else "?0",
        "sec-ch-ua-platform": f'"{platform}"',
    }


def _relation(page: str, origin: str) -> str:
    if page == origin:
        return "same-origin"
    return "same-site" if _site_of(page) == _site_of(origin) else "cross-site"


def _site_of(origin: str) -> tuple[str, ...]:
    """The scheme and the registered domain, as far as can be told without the list of suffixes."""
    labels = host_and_port(origin)[0].split(".")
    if not labels[-1].isdigit():
        is_deeper = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVELS
        labels = labels[-3:] if is_deeper else labels[-2:]
    return origin.partition(":")[0], *labels


@lru_cache(maxsize=1024)
def _is_local(authority: str) -> bool:
    host = authority.rpartition("]")[0].lstrip("[") or authority.partition(":")[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def check_headers(progress: AttemptState, agent: str, chance: int) -> dict[str, str]:
    headers = {}
    if progress.other_agent:
        # Another build of the same browser, which a cache that sorts by device cannot tell apart.
        build = f"{chance // 1000}.{chance % 1000}"
        other = re.sub(r"(Chrome/\d+\.0\.)0\.0\b", rf"\g<1>{build}", agent, count=1)
        headers["User-Agent"] = other if other != agent else f"{agent} Build/{build}"
    if progress.asks_akamai:
        # Only to Akamai: nginx's manual suggests passing by any request that has a Pragma.
        headers["Pragma"] = "akamai-x-cache-on"
    return headers
