"""Which requests in a log are visits to a page, and which URLs are one person's own."""

import re
from functools import lru_cache

from bee.discovery.actions import without_session
from bee.tracking import is_tracking

SUCCESSES = (200, 203, 304)
_LEAST_VISITS, _LEAST_BY_ONE = 3, 10

_is_a_program = re.compile(
    r"\(cache warmer\)|(?<!cu)bot\b|crawl|spider|probe/|health.?check|uptime|monitor|pingdom",
    re.IGNORECASE,
).search
_BROWSERS = {
    "iPhone": "iphone",
    "iPad": "iphone",
    "Android": "android",
    "Firefox/": "firefox",
    "Chrome/": "chrome",
    "Safari/": "safari",
}
_FILE_TYPES = frozenset(
    """
    css js mjs map wasm json webmanifest xml txt rss atom ico png jpg jpeg gif svg webp avif jxl bmp
    woff woff2 ttf otf eot mp3 m4a ogg wav mp4 m4v webm mov m3u8 ts zip gz tgz xz bz2 7z rar iso dmg
    exe msi apk deb rpm sql bak swp rsc data
    """.split()  # noqa: SIM905
)
# Scanners ask for /.env and its like, and a site with a catch-all route answers 200.
_is_hidden = re.compile(r"/\.\w").search
# By Next.js, Remix, Drupal, WooCommerce, WordPress, Shopify, pjax, jQuery and JSONP.
_is_from_a_script = re.compile(
    r"(?:^|&)(?:(?:_rsc|_data|_routes|_wrapper_format|wc-ajax|rest_route|section_id|_pjax|_?ajax"
    r"|callback|jsonp)(?:=|&|$)|_=\d{10}|(?:_?format|output)=json)",
    re.IGNORECASE,
).search
_is_private = re.compile(
    r"""
      [?&;][\w.-]*(?:token|passw(?:or)?d|secret|signature|nonce|e-?mail|api[-_]?key|credential)=
    | [?&;](?:key|auth|sig|otp|jwt|ticket)= | [?&;]code=[^&]{16}
    | (?<!/)(?:@|%40)[\w-]+\.[a-z]{2,}(?:[/?&]|$)
    | /(?:unsubscribe|opt[-_]?out|confirm|activate|magic[-_]?link|invites?
        |(?:reset|confirm|verify)[-_]?(?:password|email)|password[-_/]reset|order[-_]received)[/?].
    | /(?:verify|invitations?)[/?](?!(?-i:[a-z/-]*+)$)      # Plain words are a section's pages.
    """,
    re.IGNORECASE | re.VERBOSE,
).search
_has_a_token = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-|(?<![^\W_])(?=[a-zA-Z]*+\d)(?=\d*+[a-zA-Z])[a-zA-Z\d]{20}"
).search


@lru_cache(maxsize=2048)
def is_a_visitor(agent: str) -> bool:
    """Not Bee, nor anything else that says it is a robot."""
    return not _is_a_program(agent)


def is_a_file(path: str) -> bool:
    return "." in path and bool(_is_hidden(path) or path.rpartition(".")[2].lower() in _FILE_TYPES)


@lru_cache(maxsize=2048)
def browser_of(agent: str) -> str:
    """The common browser that asks most like it. On an iPhone, every browser is Safari inside."""
    return next((name for word, name in _BROWSERS.items() if word in agent), "chrome")


def page_of(target: str) -> str | None:
    """The path and query without what marks one visit. None for a file or a script's data."""
    path, _, query = target.partition("?")
    if path.startswith(("//", "/_next/")) or (query and _is_from_a_script(query)):
        return None
    if is_a_file(path):
        return None
    if ";" not in path and "(" not in path:
        if not query:
            return path
        for pair in query.split("&"):
            if _may_mark_a_visit(pair.partition("=")[0]):
                break
        else:
            return target
    kept = "&".join(pair for pair in query.split("&") if pair and not is_tracking(pair))
    return without_session(f"{path}?{kept}" if kept else path)


@lru_cache(maxsize=2048)
def _may_mark_a_visit(name: str) -> bool:
    """Few names do, and most lines of a log can then skip the patterns."""
    random_looking = f"/?{name}={'a1' * 16}"
    return not name or is_tracking(name) or without_session(random_looking) == "/"


def is_private(target: str) -> bool:
    """Whether it carries a credential or an address, however often it was asked for."""
    return bool(_is_private(target))


def is_a_one_off(target: str, visits: int, by_several: bool) -> bool:
    """A query or a token may be one person's search, order or link, until others use it too."""
    if visits >= (_LEAST_VISITS if by_several else _LEAST_BY_ONE):
        return False
    return "?" in target or bool(_has_a_token(target))
