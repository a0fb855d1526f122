"""The links and assets of a page or a stylesheet."""

import re
import string
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple
from urllib.parse import quote

import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode

from bee.discovery.links_css import css_references, srcset_references
from bee.discovery.links_use import use_of
from bee.discovery.priority import Place
from bee.http.messages import Use
from bee.limits import MAX_LINKS_PER_PAGE, MAX_PARSED_BYTES
from bee.urls import BadUrl, canonical

CHARSET_WITHIN = 4096
_HTML_TYPES = ("text/html", "application/xhtml+xml", "")
_CSS_TYPE = "text/css"

_ANCHORS = "a[href], area[href]"
_NOFOLLOW = ":is(a, area)[href][rel*=nofollow i]"
_MENUS = "nav, header, [role=navigation], [role=banner], #header, #nav, .navbar, .site-header"
_FOOTERS = "footer, [role=contentinfo], #footer, .footer, .site-footer"

_ASSET_ATTRIBUTES = {
    "src": "script, img, source, video, audio, track, embed, input, bgsound",
    "data-src": "img, source",  # Where lazy loaders keep the real image.
    "poster": "video",
    "data": "object",
    "background": "body, table, td, th",
    "lowsrc": "img",
    "href": "image, use",
}
_SRCSETS = {"srcset": "img, source", "data-srcset": "img, source", "imagesrcset": "link"}
_ASSET_RELS = {
    "stylesheet",
    "icon",
    "apple-touch-icon",
    "apple-touch-icon-precomposed",
    "apple-touch-startup-image",
    "mask-icon",
    "manifest",
    "preload",
    "modulepreload",
}
# These name a server or an endpoint, and nothing that a visitor fetches.
_IGNORED_RELS = {"dns-prefetch", "preconnect", "pingback", "webmention", "edituri"}

_header_charset = re.compile(r"charset\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE).search
_own_charset = re.compile(
    r"(?:<meta\s[^<>]*charset\s*=\s*|^<\?xml[^<>]*encoding=|^@charset )[\"']?([\w.:-]+)",
    re.IGNORECASE,
).search
_refresh = re.compile(
    r"""\s*[\d.]+[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.IGNORECASE
).match


class Link(NamedTuple):
    url: str
    place: Place
    is_asset: bool
    use: Use | None = None


def has_links(content_type: str, *, assets: bool) -> bool:
    """Whether a body of this type is worth keeping for `find_links`."""
    media_type = _media_type(content_type)
    return media_type in _HTML_TYPES or (assets and media_type == _CSS_TYPE)


def find_links(
    body: bytes, url: str, content_type: str, *, pages: bool, assets: bool
) -> list[Link]:
    """Each HTTP URL once, on any host. `url` is where the body came from, after redirects."""
    if not has_links(content_type, assets=assets):
        return []
    text, encoding = webencodings.decode(
        body[:MAX_PARSED_BYTES], declared_encoding(body, content_type)
    )
    if _media_type(content_type) == _CSS_TYPE:
        references = (Link(found, Place.BODY, True, use) for found, use in css_references(text))
        return _resolve(references, url, webencodings.UTF8)
    tree = LexborHTMLParser(text)
    if base := tree.css_first("base[href]"):
        with suppress(BadUrl):
            url = canonical(_value(base, "href"), url)
    return _resolve(
        chain(
            _pages(tree) if pages else (),
            (
                Link(found, Place.BODY, True, use)
                for found, use in (_assets(tree) if assets else ())
            ),
            _unfollowed(tree) if pages else (),
        ),
        url,
        encoding,
    )


def declared_encoding(body: bytes, content_type: str) -> webencodings.Encoding:
    if (label := _header_charset(content_type)) and (sent := webencodings.lookup(label[1])):
        return sent
    label = _own_charset(body[:CHARSET_WITHIN].decode("latin-1"))
    own = webencodings.lookup(label[1]) if label else None
    # A label that could be read as ASCII is not in UTF-16, whatever it says.
    return own if own and not own.name.startswith("utf-16") else webencodings.UTF8


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].partition(",")[0].strip().lower()


def _resolve(references: Iterator[Link], base: str, encoding: webencodings.Encoding) -> list[Link]:
    links: dict[str, Link] = {}
    resolved: dict[str, str | None] = {"": None}
    for reference, place, is_asset, use in references:
        written = reference.partition("#")[0].strip(string.whitespace)
        if written not in resolved:
            try:
                resolved[written] = canonical(_with_encoded_query(written, encoding), base)
            except BadUrl:
                resolved[written] = None
        if url := resolved[written]:
            links.setdefault(url, Link(url, place, is_asset, use))
            if len(links) == MAX_LINKS_PER_PAGE:
                break
    return list(links.values())


def _with_encoded_query(reference: str, encoding: webencodings.Encoding) -> str:
    """Browsers send a path in UTF-8, but a query in the page's own encoding."""
    if reference.isascii() or encoding.name.startswith("utf"):
        return reference
    path, mark, query = reference.partition("?")
    return path + mark + quote(webencodings.encode(query, encoding, "replace"), string.printable)


def _pages(tree: LexborHTMLParser) -> Iterator[Link]:
    """Best place first. A menu within the footer counts as footer."""
    footer = _anchors_within(tree, _FOOTERS)
    in_footer = {node.mem_id for node in footer}
    menus = [node for node in _anchors_within(tree, _MENUS) if node.mem_id not in in_footer]
    places = {Place.NAVIGATION: menus, Place.FOOTER: footer, Place.BODY: tree.css(_ANCHORS)}
    unfollowed = {node.mem_id for node in tree.css(_NOFOLLOW)}
    for place, nodes in places.items():
        for node in nodes:
            if node.mem_id not in unfollowed:
                yield Link(_value(node, "href"), place, False)
    for node in tree.css(":is(iframe, frame)[src]"):
        yield Link(_value(node, "src"), Place.BODY, False, Use(node.tag or "", "navigate"))
    for reference in _other_pages(tree):
        yield Link(reference, Place.BODY, False)


def _unfollowed(tree: LexborHTMLParser) -> Iterator[Link]:
    return (Link(_value(node, "href"), Place.NOFOLLOW, False) for node in tree.css(_NOFOLLOW))


def _anchors_within(tree: LexborHTMLParser, regions: str) -> list[LexborNode]:
    # Spelled out, because lexbor's ":is(nav, header) a" looks no further than the link's parent.
    return tree.css(", ".join(f"{region} a[href]" for region in regions.split(", ")))


def _other_pages(tree: LexborHTMLParser) -> Iterator[str]:
    for node in tree.css("meta[http-equiv=refresh i]"):
        if match := _refresh(_value(node, "content")):
            yield "".join(match.groups(""))
    for node in tree.css("link[href]"):
        if not _is_asset_link(node) and _IGNORED_RELS.isdisjoint(_rels(node)):
            yield _value(node, "href")


def _assets(tree: LexborHTMLParser) -> Iterator[tuple[str, Use]]:
    for node in filter(_is_asset_link, tree.css("link[href]")):
        yield _value(node, "href"), use_of(node, "href")
    for attribute, tags in _ASSET_ATTRIBUTES.items():
        for node in tree.css(f":is({tags})[{attribute}]"):
            reference = _value(node, attribute) or _value(node, f"xlink:{attribute}")
            yield reference, use_of(node, attribute)
    for attribute, tags in _SRCSETS.items():
        for node in tree.css(f":is({tags})[{attribute}]"):
            use = use_of(node, attribute)
            yield from ((found, use) for found in srcset_references(_value(node, attribute)))
    for node in tree.css("style"):
        yield from css_references(node.text())
    for node in tree.css("[style]"):
        yield from css_references(_value(node, "style"))


def _is_asset_link(node: LexborNode) -> bool:
    return not _ASSET_RELS.isdisjoint(_rels(node)) or _value(node, "as") not in ("", "document")


def _rels(node: LexborNode) -> list[str]:
    return _value(node, "rel").lower().split()


def _value(node: LexborNode, attribute: str) -> str:
    return node.attributes.get(attribute) or ""
