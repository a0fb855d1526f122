import gzip
from io import BytesIO
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bee.discovery import sitemaps_text
from bee.discovery.sitemaps import Entry, Problem, read_sitemap, sniff

pytestmark = pytest.mark.unit

A, B = "https://example.com/a?x=1&copy=2", "https://example.com/%C3%A9"
seeded = settings(derandomize=True, database=None, deadline=None)


def urlset(*urls):
    entries = "".join(f"<url><loc>{escape(url)}</loc></url>" for url in urls)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'


def read(data):
    file = BytesIO(data.encode() if isinstance(data, str) else data)
    return list(read_sitemap(file, "https://example.com/sitemap.xml"))


def urls(items):
    return [item.url for item in items if isinstance(item, Entry)]


CLEAN = urlset(A, "https://example.com/é")
FORMS = {
    "clean": CLEAN,
    "mark and blank line": f'\ufeff\n<?xml version="1.0"?><!-- a --><?xml-stylesheet a?>{CLEAN}',
    "PHP warning": f"<br />\n<b>Warning</b>: oops on line <b>3</b><br />\n{CLEAN}",
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "gzip twice": gzip.compress(gzip.compress(CLEAN.encode(), mtime=0), mtime=0),
    "UTF-16": CLEAN.encode("utf-16"),
    "Latin-1": f'<?xml version="1.0" encoding="ISO-8859-1"?>{CLEAN}'.encode("latin-1"),
    "false UTF-16": f'<?xml version="1.0" encoding="UTF-16"?>{CLEAN}',
    "bare ampersand": CLEAN.replace("&amp;", "&"),
    "unclosed entries": CLEAN.replace("</url>", ""),
    "prefix, CDATA, relative": f"<s:urlset><s:url><s:loc>\n <![CDATA[{A}]]> </s:loc></s:url>"
    "<s:url><s:loc>/&#233;</s:loc></s:url></s:urlset>",
    "images and comments": CLEAN.replace(
        "<url>",
        "<!-- <url><loc>/no</loc></url> --><url><image:image><image:loc>/no</image:loc>"
        '</image:image><image xmlns="i"><loc>/no</loc></image><xhtml:link href="/no"/>',
    ),
    "text": f"{A}\r\n\r\n {B}",
    "RSS": f"<rss><channel><link>/no</link><item><description><![CDATA[<link>/no</link>]]>"
    f"</description><link>{A}</link></item><item><guid>{B}</guid></item></channel></rss>",
    "Atom": f'<feed><link href="/no"/><entry><link rel="edit" href="/no"/><link href="{A}"/>'
    "</entry><entry><link href='é' rel='alternate'/></entry></feed>",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_urls(form):
    data = FORMS[form]
    file = BytesIO(data.encode() if isinstance(data, str) else data)
    assert sniff(file)
    assert file.tell() == 0
    assert read(data) == [Entry(A, None, False), Entry(B, None, False)]


@pytest.mark.parametrize(
    "data", ["", f"<!DOCTYPE html><html>\n{A}\n{B}", "<svg/>", f"See\n{A}\nfor more.", "\x1f\0"]
)
def test_other_files_are_not_sitemaps(data):
    assert not sniff(BytesIO(data.encode()))
    assert [problem.text for problem in read(data)] == [None]


def test_an_index_lists_sitemaps():
    index = f"<sitemapindex><sitemap><loc>{B}</loc></sitemap></sitemapindex>"
    assert read(index) == [Entry(B, None, True)]


@pytest.mark.parametrize(
    ("text", "priority"), [("0.8", 0.8), ("0,3", 0.3), ("high", None), ("nan", None), ("", None)]
)
def test_optional_data_never_drops_a_url(text, priority):
    entry = f"<url><priority>{text}</priority><lastmod>junk</lastmod><loc>{B}</loc></url>"
    assert read(f"<urlset>{entry}</urlset>") == [Entry(B, priority, False, "junk")]


@pytest.mark.parametrize(
    "broken",
    [
        "",
        "<loc>junk</loc>",
        "<loc>/a",
        "<loc>/a<b</loc>",
        "<loc><![CDATA[/a</loc>",
        "<loc>/\0</loc>",
    ],
)
def test_a_malformed_entry_is_reported_and_costs_no_other(broken):
    first, problem, last = read(CLEAN.replace("</url>", f"</url><url>{broken}</url>", 1))
    assert (first.url, last.url) == (A, B)
    assert problem.text is not None


def test_entities_are_refused():
    [problem] = read(f'<!DOCTYPE urlset [<!ENTITY a "b">]>{urlset(A)}')
    assert "entities" in problem.message


MANY = [f"https://example.com/page/{number}" for number in range(20_000)]


@pytest.mark.parametrize("text", [urlset(*MANY), "\n".join(MANY)], ids=["xml", "text"])
def test_a_long_file_is_read_whole_or_up_to_its_damage_or_the_limit(text, monkeypatch):
    packed = gzip.compress(text.encode())
    assert urls(read(packed)) == MANY
    cut = read(packed[: len(packed) // 2])
    monkeypatch.setattr(sitemaps_text, "MAX_SITEMAP_BYTES", 300_000)
    for (*entries, problem), cause in ((cut, "cut short"), (read(packed), "limit")):
        assert len(entries) > 1000
        assert urls(entries) == MANY[: len(entries)]
        assert cause in problem.message


def test_a_file_cut_anywhere_gives_whole_urls_and_says_so():
    for end in range(len(CLEAN)):
        *entries, problem = read(CLEAN[:end])
        assert urls(entries) == [A, B][: CLEAN[:end].count("</loc>")]
        assert problem.text is None


@seeded
@given(st.lists(st.text("ab&;=#<amp", max_size=12).map(lambda q: f"{B}?{q}"), max_size=5))
def test_what_is_written_is_read_back(written):
    expected = [url.partition("#")[0].replace("<", "%3C") for url in written]
    assert urls(read(urlset(*written))) == expected


@seeded
@given(st.binary(max_size=30), st.sampled_from(["", "<loc>", "<![CDATA[", "<image>", "&#x"]))
def test_junk_in_one_entry_never_loses_the_next(junk, start):
    items = read(f"<urlset><url>{start}".encode() + junk + f"</url><url><loc>{B}</loc>".encode())
    assert items[-2:] == [Entry(B, None, False), Problem("it is cut short", None)]
