"""A page's outline: a fingerprint of what it shows, and the pages that it links to."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

import webencodings
from selectolax.lexbor import LexborHTMLParser, LexborNode

from bee.discovery.links import declared_encoding
from bee.urls import BadUrl, canonical, url_key

_MOST_LINKS = 500
_MOST_IN_THE_FRAME = 60
"""The last ones, as a menu comes first and a list of recent posts after the content."""
_FRAME = "nav, aside, header, footer, [role=navigation], [role=complementary]"
_CONTENT = "main, [role=main]"
_FEEDS = "link[rel=alternate][type*=xml], link[rel=next], link[rel=prev]"
_SHOWN = "img[src], meta[name=description], meta[property^='og:']"


class Outline(NamedTuple):
    url: str
    fingerprint: int | None = None
    """None for a page that is not in the cache."""
    links: tuple[int, ...] = ()
    """Those in its own content, each as `short_key` gives it."""
    frame: tuple[int, ...] = ()
    """Those around that, which many pages share."""
    urls: tuple[str, ...] = ()
    """All of them in full. Only a refresh needs these."""
    is_gone: bool = False
    """Whether it is not found, or redirects."""
    is_signed: bool = False
    """Whether the cache told its status."""


def short_key(url: str) -> int:
    """The first half of a page's key. Two pages that share one cost a needless request."""
    return url_key(url) >> 32


def fingerprint_of(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


def outline_of(
    url: str, body: bytes, content_type: str, is_wanted: Callable[[str], bool]
) -> Outline:
    """Scripts and forms hold nonces, so only text, images and links count."""
    if "html" not in content_type.lower():
        return Outline(url, fingerprint_of(body))
    tree = LexborHTMLParser(webencodings.decode(body, declared_encoding(body, content_type))[0])
    tree.strip_tags(["script", "style", "template", "noscript"])
    anchors = tree.css("a[href]")
    own = _within(tree, _CONTENT)
    if not own:
        own = {node.mem_id for node in anchors} - _within(tree, _FRAME) | _within(tree, "article")

    def resolved(nodes: Iterable[LexborNode]) -> list[str]:
        found = []
        for written in dict.fromkeys(node.attributes.get("href") or "" for node in nodes):
            with suppress(BadUrl):
                found.append(canonical(written, url))
        return [link for link in dict.fromkeys(found) if link != url and is_wanted(link)]

    links = resolved([*tree.css(_FEEDS), *(node for node in anchors if node.mem_id in own)])
    frame = resolved(node for node in anchors if node.mem_id not in own)
    shown = [
        node.attributes.get("src") or node.attributes.get("content") for node in tree.css(_SHOWN)
    ]
    text = tree.root.text(separator=" ").split() if tree.root else []
    fingerprint = fingerprint_of(repr((text, shown, links, frame)).encode())
    links, frame = links[:_MOST_LINKS], frame[-_MOST_IN_THE_FRAME:]
    keys = tuple(map(short_key, links)), tuple(map(short_key, frame))
    return Outline(url, fingerprint, *keys, tuple(dict.fromkeys(links + frame)))


def _within(tree: LexborHTMLParser, regions: str) -> set[int]:
    selector = ", ".join(f"{region} a[href]" for region in regions.split(", "))
    return {node.mem_id for node in tree.css(selector)}
