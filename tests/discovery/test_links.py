import pytest

from bee.discovery import links
from bee.discovery.links import find_links, has_links
from bee.discovery.priority import Place

pytestmark = pytest.mark.unit

SITE = "https://example.com"


def found(body, content_type="text/html", *, pages=True, assets=True):
    body = body.encode() if isinstance(body, str) else body
    result = find_links(body, f"{SITE}/", content_type, pages=pages, assets=assets)
    return [link._replace(url=link.url.removeprefix(f"{SITE}/")) for link in result]


def urls(*args, **keywords):
    return sorted(link.url for link in found(*args, **keywords))


def test_a_link_keeps_its_best_place():
    page = """<a href=a></a><a href=b></a><a href=c></a>
        <footer><nav><a href=b></a></nav><a href=a></a></footer>
        <div role=navigation><ul><li><a href="a#x"></a></ul></div>"""
    assert [link[:3] for link in found(page)] == [
        ("a", Place.NAVIGATION, False),
        ("b", Place.FOOTER, False),
        ("c", Place.BODY, False),
    ]


def test_pages_and_assets_are_told_apart():
    page = """<meta http-equiv=Refresh content="0; URL='p1'"><link rel=next href=p2>
        <link rel=preconnect href=no><link rel="alternate stylesheet" href=a1>
        <link rel="shortcut icon" href=a2><script src=a3></script><style>b{c:url(a4)}</style>
        <map><area href=p3></map><iframe src=p4></iframe><video poster=a5></video>
        <p style="background: url('a6')"><img src=a7 srcset="a8, a9,w_2 2x,b1 3x">
        <svg><use xlink:href="b2#icon"/></svg>"""
    assert urls(page, assets=False) == ["p1", "p2", "p3", "p4"]
    assert urls(page, pages=False) == [*(f"a{n}" for n in range(1, 9)), "a9,w_2", "b1", "b2"]
    assert all(link.is_asset for link in found(page, pages=False))


def test_links_resolve_against_the_base_and_a_bad_one_loses_no_other():
    page = """<base href="/docs/"><a href="http://[x"></a><a href="mailto:a@example.com"></a>
        <a href></a><a href="javascript:go()"></a><a href=" a?b=1&amp;c=2&copy=3 "></a>"""
    assert urls(page) == ["docs/a?b=1&c=2&copy=3"]


@pytest.mark.parametrize(
    ("start", "content_type", "encoding", "query"),
    [
        ("", "text/html; charset=ISO-8859-1", "latin-1", "%E9"),
        ("<meta charset=windows-1252>", "text/html", "cp1252", "%E9"),
        ("<meta charset=latin1>", "text/html; charset=utf-8", "utf-8", "%C3%A9"),
        ("", "text/html; charset=latin1", "utf-16", "%C3%A9"),
        ("<meta charset=utf-16>", "text/html", "utf-8", "%C3%A9"),
        ("<meta charset=latin1>", "text/html; charset=none", "cp1252", "%E9"),
        ("", "text/html; charset=utf-16be", "utf-16-be", "%C3%A9"),
        ("", "text/html; charset=hex", "utf-8", "%C3%A9"),
    ],
)
def test_the_pages_encoding_is_honoured_as_browsers_do(start, content_type, encoding, query):
    assert urls(f'{start}<a href="é?é">'.encode(encoding), content_type) == [f"%C3%A9?{query}"]


def test_a_stylesheet_gives_its_imports_fonts_and_images():
    css = r"""@import "a"; @import url(b); /* url(no) */ p { content: "url(no)" }
        @font-face { src: URL( 'c?#iefix' ) format("eot"), url(d\(1\)), url(data:x) }
        i { fill: url(#no); background: image-set("e" 1x, "f" 2x) }"""
    assert urls(css, "text/css") == ["a", "b", "c?", "d(1)", "e", "f"]


def test_only_pages_and_wanted_stylesheets_are_worth_keeping():
    assert has_links("Text/HTML; charset=utf-8", assets=False)
    assert has_links("text/css", assets=True)
    assert not has_links("text/css", assets=False)
    assert not has_links("image/png", assets=True)


def test_a_page_gives_no_more_links_than_the_limit(monkeypatch):
    monkeypatch.setattr(links, "MAX_LINKS_PER_PAGE", 2)
    assert urls("<a href=a></a><a href=b></a><a href=c></a>") == ["a", "b"]
