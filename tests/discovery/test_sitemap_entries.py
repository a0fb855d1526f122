"""Pages that a sitemap names in other ways than a plain `loc`."""

from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.discovery.sitemaps import Entry, read_sitemap

pytestmark = pytest.mark.unit

SITE = "https://example.com"


def read(text):
    return list(read_sitemap(BytesIO(text.encode()), f"{SITE}/sitemap.xml"))


def test_each_language_is_a_page_with_its_entrys_priority():
    assert read(f"""<urlset><url><x:link href='/de?a&amp;b' hreflang='de' rel='alternate'></x:link>
        <loc>{SITE}/en</loc><xhtml:link rel="alternate" hreflang="en" href="{SITE}/en"/>
        <xhtml:link rel="alternate" href="android-app://a/b"/><link rel="alternate"
        hreflang="x-default" href="{SITE}/"/><priority>0.8</priority></url></urlset>""") == [
        Entry(SITE + path, 0.8, False) for path in ("/en", "/de?a&b", "/")
    ]


@pytest.mark.parametrize(
    "loc", ["/m&uuml;n", "/m&amp;uuml;n", "/m&amp;#252;n", "<![CDATA[/m&uuml;n]]>"]
)
def test_an_html_entity_is_its_letter(loc):
    [entry] = read(f"<urlset><url><loc>{loc}?a&copy=1&b;c</loc></url></urlset>")
    assert entry.url == f"{SITE}/m%C3%BCn?a&copy=1&b;c"


@pytest.mark.parametrize(("root", "tag"), [("sitemapindex", "sitemap"), ("urlset", "url")])
def test_an_entry_may_hold_its_url_with_no_loc(root, tag):
    held = [f"\n {SITE}/0 <lastmod>2024</lastmod>", f"<![CDATA[{SITE}/1]]>", "a<loc>/2</loc>"]
    text = f"<{root}>{''.join(f'<{tag}>{one}</{tag}>' for one in held)}</{root}>"
    assert read(text) == [
        Entry(f"{SITE}/{n}", None, tag == "sitemap", lastmod)
        for n, lastmod in enumerate(("2024", None, None))
    ]


@given(
    st.sampled_from(["urlset", "sitemapindex", "rss"]),
    st.lists(
        st.sampled_from(
            [
                "<url><loc>/a?b&amp;c</loc></url>",
                "<url>\n<loc> /b </loc> <lastmod>2024</lastmod><priority>0.3</priority></url>",
                "<URL><loc>/c</loc><changefreq>daily</changefreq><priority></priority></URL>",
                "<url><loc> </loc><lastmod></lastmod></url>",
                *("<url>", "</url>", "<loc>/d</loc>", "<image:image>", "<!--", "-->", "</urlset>"),
                *("<item><link>/e</link>", "<priority>1</priority>", "<![CDATA["),
            ]
        )
    ),
)
def test_a_usual_entry_reads_as_it_would_tag_by_tag(root, parts):
    text = f"<{root}>{''.join(parts)}"
    assert read(text) == read(text.replace("<loc>", "<loc >"))
