from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bee.errors import InvalidInput
from bee.model.urls import canonical
from bee.parsing.lists import BadLine, read_list

A, B = "https://example.com/a", "https://example.com/b?c=1"
seeded = settings(derandomize=True, database=None, deadline=None)


def read(data):
    return list(read_list(BytesIO(data.encode() if isinstance(data, str) else data)))


FORMS = {
    "plain": f"{A}\n{B}",
    "untidy": f'# mine\r\r \xa0{A}\u200b # first\r"{B}"\t\r',
    "no scheme": "example.com/a\n//example.com/b?c=1\n",
    "one column": f"My pages\n\nURL\n{A}\n{B}\nTotal\n",
    "second column": f'Title,Address\n"Hats, red",{A}\n"Two\nlines",{B}\n',
    "semicolons": f"Adresse;Rate\n{A};1,5\n{B};2,5\nGesamt;4\n",
    "sep line": f"sep=|\nurl|views\n{A}|1\n{B}|2\n",
    "title": f"Report,,\nSite,example.com,\n,,\nPage,Views,Time\n{A},1,2\n{B},3,4\nTotal,4,6\n",
    "no header": f"{A},10\n{B},20\n",
    "no header, second column": f"1;{A}\n2;{B}\n",
    "tabs": f"Views\tLanding page\n1\t{A}\n2\t{B}\n",
    "two URL columns": f"Referrer,URL\nhttps://other.example/,{A}\nhttps://other.example/,{B}\n",
    "host and path": "Hostname,Page path\nexample.com,/a\nexample.com,/b?c=1\n",
    "stray quote": f'url,title\n{A},"Hats\n{B},"Caps"\n',
    "joined exports": f"url,n\n{A},1\nurl,n\n{B},2\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_urls(form, encoding):
    assert read(FORMS[form].encode(encoding)) == [A, B]


@pytest.mark.parametrize(
    ("path", "encoding"),
    [
        ("café", "utf-8"),
        ("café", "cp1252"),
        ("bücher/größe", "cp1252"),
        ("crème-brûlée", "cp1252"),
        ("españa", "cp1252"),
        ("новости/сегодня-в-городе", "cp1251"),
    ],
)
def test_an_encoding_is_found_however_late_it_shows(path, encoding):
    text = f"{A}\n" * 2000 + f"{A}/{path}\n"
    assert read(text.encode(encoding))[-1] == canonical(f"{A}/{path}")


@pytest.mark.parametrize(
    "tails",
    [["", ",1"], [",1"], ["?ids=1,2", "?ids=3,4"], [";v=1", ";v=2"], ["/w_1,h_2/a", "/w_3,h_4/b"]],
)
def test_a_plain_list_keeps_its_commas_and_semicolons(tails):
    urls = [A + tail for tail in tails]
    assert read("\n".join(urls)) == urls


@pytest.mark.parametrize(
    "junk",
    ["hello", "Total", "42", "1.5", "index.html", "a@b.com", "/a", "ftp://a.com", "http://", "a\0"],
)
def test_a_bad_line_is_reported_with_its_number_and_the_rest_are_kept(junk):
    first, url, later, last = read(f"{junk}\n{A}\n\n{junk}\n{B}")
    assert (first.number, url, later.number, last) == (1, A, 4, B)


def test_an_overlong_line_is_one_bad_line():
    bad, url = read(f"{A}{'a' * 3_000_000}\n{B}")
    assert (bad.number, url) == (1, B)
    assert "longer" in bad.problem
    assert len(bad.text) <= 200


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04\x14\0", "save it as CSV"),
        ("/a\n/b\n", "paths with no host"),
        ("Source,Page path\nother.example,/a\n", "paths with no host"),
    ],
)
def test_a_file_of_no_use_is_refused_with_the_cause(data, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(data)


@seeded
@given(
    st.lists(st.text("ab,;=?", max_size=6).map(f"{A}{{}}".format), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_an_export_is_read_back(urls, delimiter, newline):
    rows = [("Views", "URL", "Title"), *(("1", f'"{url}"', "A hat") for url in urls)]
    assert read(newline.join(map(delimiter.join, rows))) == urls


@seeded
@given(st.lists(st.sampled_from([A, "url", "sep=", "é", *',;\t"\n\r #1']), max_size=20))
def test_any_jumble_gives_only_canonical_urls_and_bad_lines(parts):
    for item in read("".join(parts)):
        assert isinstance(item, BadLine) or canonical(item) == item
