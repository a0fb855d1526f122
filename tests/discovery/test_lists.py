import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bee.discovery.lists import BadLine, layout_of, read_list
from bee.files import decode
from bee.urls import canonical

pytestmark = pytest.mark.unit

A, B = "https://example.com/a", "https://example.com/b?c=1"
seeded = settings(derandomize=True, database=None, deadline=None)


def read(data, base=None, column=None):
    text = decode(data.encode() if isinstance(data, str) else data, "list", None).text
    lines = text.split("\n")
    return list(read_list(lines, layout_of(lines, column), base))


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
    "title with a URL": f"Site,https://example.com/,\nTitle,URL,n\nHats,{A},1\nCaps,{B},2\n",
    "title like a heading": f"Pages\n\nWhere,Views\n{A},1\n{B},2\n",
    "space after a quote": f'title,url\n"Hats, red" ,{A}\n"Caps,{B}\n',
    "unquoted comma in a title": f"url,title\n{A},Hats, red\n{B},Caps\n",
    "empty last column": f"{A},\n{B},\n",
    "decimal commas, no header": f"{A};1,5\n{B};2,5\n",
    "code fence": f"```csv\n{A},1\n{B},2\n```\n",
    "indented": f"\t{A}\n{B}\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_urls(form, encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    assert read((mark + FORMS[form]).encode(encoding)) == [A, B]


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "other",
    ['"x\ty"', '"x;y"', '"x,y"', '"x|y"', '"x\ny"', '"x ""y"""', "Hats | Shop; a, b", "1/2/24"],
)
def test_the_other_cells_change_no_url(other, delimiter, header):
    for cells in (["{}", other], [other, "{}"], ["1", "{}", other]):
        row = delimiter.join(cells)
        if header and other[0] != '"':
            row = row.replace(other, f'"{other}"')
        names = delimiter.join("URL" if cell == "{}" else "x" for cell in cells) * header
        assert read("\n".join([names, row.format(A), row.format(B)])) == [A, B], row


@pytest.mark.parametrize(
    "form",
    ["URL,n\n{},1", "n,URL\n1,{}", "{0}\t1\n{0}\t2", "{0};1\n{0};2", "{0};Hats, red\n{0};1,5"],
)
def test_a_table_keeps_the_commas_in_a_url_that_nobody_quoted(form):
    assert set(read(form.format(f"{A}/w_1,h_2/a.jpg"))) == {f"{A}/w_1,h_2/a.jpg"}


@pytest.mark.parametrize("joint", [", ", ",", " ", ";", "; ", "\t", " | "])
@pytest.mark.parametrize("start", ["https://example.com", "example.com", "localhost:81"])
def test_two_urls_on_one_line_are_refused(start, joint):
    line = f"{start}/a{joint}{start}/b"
    [alone] = read(line)
    assert "more than one URL" in alone.problem
    if joint != "\t":  # That makes a table, whose note names both columns.
        assert read(f"{line}\n{A}\n{B}") == [alone, A, B]


@pytest.mark.parametrize(
    ("path", "encoding"),
    [
        ("café", "utf-8"),
        ("café", "cp1252"),
        ("bücher/größe", "cp1252"),
        ("crème-brûlée", "cp1252"),
        ("españa", "cp1252"),
        ("новости/сегодня-в-городе", "utf-8"),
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
    [
        "hello",
        "Total",
        "42",
        "1.5",
        "index.html",
        "a@b.com",
        "/a",
        "ftp://a.com",
        f'"{A}',
        "http://",
        "a\0",
    ],
)
def test_a_bad_line_is_reported_with_its_number_and_the_rest_are_kept(junk):
    first, url, later, last = read(f"{junk}\n{A}\n\n{junk}\n{B}")
    assert (first.number, url, later.number, last) == (1, A, 4, B)


def test_one_cell_like_the_end_of_a_url_does_not_undo_a_table():
    assert read(f"{A},n/a\n{B},2\n{A},3") == [A, B, A]


def test_an_overlong_line_is_one_bad_line():
    bad, url = read(f"{A}{'a' * 3_000_000}\n{B}")
    assert (bad.number, url) == (1, B)
    assert "longer" in bad.problem
    assert len(bad.text) <= 200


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
