"""The headers that visitors' browsers send. A cache keys on the exact strings."""

import ipaddress
from functools import lru_cache

from bee.model.states import Engine
from bee.version import VERSION

CHROME_VERSION = "156"
BRANDS = (("Chromium", CHROME_VERSION), ("Google Chrome", CHROME_VERSION), ("Not.A/Brand", "99"))
_CHROME = f"AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{CHROME_VERSION}.0.0.0"
VISITOR_AGENTS = {
    "desktop": f"Mozilla/5.0 (X11; Linux x86_64) {_CHROME} Safari/537.36",
    "mobile": f"Mozilla/5.0 (Linux; Android 10; K) {_CHROME} Mobile Safari/537.36",
}
_SIGNATURE = f"Bee/{VERSION} (cache warmer)"
_SHARED = {
    "Accept": (
        "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,"
        "image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"
    ),
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Accept-Language": "en-US,en;q=0.9",
}
# Enough of a browser's User-Agent for device detection, and then who is really asking.
BUILT_IN = {
    "desktop": {
        "User-Agent": f"{VISITOR_AGENTS['desktop']} {_SIGNATURE}",
        **_SHARED,
    },
    "mobile": {
        "User-Agent": f"{VISITOR_AGENTS['mobile']} {_SIGNATURE}",
        **_SHARED,
    },
}
_IMAGE = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"
_ACCEPT_BY_SUFFIX = {
    "css": "text/css,*/*;q=0.1",
    **dict.fromkeys(("js", "mjs", "json", "webmanifest", "mp4", "webm", "mp3"), "*/*"),
    **dict.fromkeys(("woff", "woff2", "ttf", "otf", "eot"), "*/*"),
}


def overlay(*layers: dict[str, str]) -> dict[str, str]:
    """Later layers win, whatever the case of their names."""
    by_name = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
    return dict(by_name.values())


def browser_headers(profile: str, url: str, is_asset: bool, engine: Engine) -> dict[str, str]:
    """What Chrome would send. A profile from the settings starts from `desktop`."""
    headers = dict(BUILT_IN.get(profile, BUILT_IN["desktop"]))
    is_secure = not url.startswith("http://") or _is_local(url.split("/", 3)[2])
    if engine == Engine.STEALTH:
        headers = _as_a_visitor(headers, profile == "mobile", is_asset, is_secure)
    if not is_secure:
        # Chrome offers Brotli and Zstandard only to secure origins.
        headers["Accept-Encoding"] = "gzip, deflate"
    if is_asset:
        # Image services often have no suffix, and are the ones that vary on Accept.
        suffix = url.partition("?")[0].rpartition(".")[2].lower()
        headers["Accept"] = _ACCEPT_BY_SUFFIX.get(suffix, _IMAGE)
    return headers


def _as_a_visitor(
    headers: dict[str, str], is_mobile: bool, is_asset: bool, is_secure: bool
) -> dict[str, str]:
    visitor = headers | {"User-Agent": VISITOR_AGENTS["mobile" if is_mobile else "desktop"]}
    if not is_asset:
        visitor["Upgrade-Insecure-Requests"] = "1"
    if is_secure:
        visitor |= {
            "sec-ch-ua": ", ".join(f'"{brand}";v="{version}"' for brand, version in BRANDS),
            "sec-ch-ua-mobile": "?1" if is_mobile else "?0",
            "sec-ch-ua-platform": '"Android"' if is_mobile else '"Linux"',
            "Sec-Fetch-Site": "same-origin" if is_asset else "none",
            "Sec-Fetch-Mode": "no-cors" if is_asset else "navigate",
            "Sec-Fetch-Dest": "empty" if is_asset else "document",
        }
    return visitor


@lru_cache(maxsize=1024)
def _is_local(authority: str) -> bool:
    host = authority.rpartition("]")[0].lstrip("[") or authority.partition(":")[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
