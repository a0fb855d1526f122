import gzip
import subprocess
import sys

import pytest

from bee import files
from bee.errors import InvalidInput
from bee.findings import sentences
from bee.jobs.options import parse_options
from bee.jobs.preparing import prepare_jobs
from bee.settings import Settings

SITE = "https://example.com"
A, B = f"{SITE}/a", f"{SITE}/b"
SITEMAP = f"<urlset>\n<url>\n<loc>{A}</loc>\n</url>\n</urlset>"


def new_job_of(target, **options):
    [new_job] = prepare_jobs([target], parse_options(options), Settings(), is_local=True)
    return new_job


@pytest.fixture
def save(tmp_path):
    def save(data):
        (tmp_path / "file").write_bytes(data.encode() if isinstance(data, str) else data)
        return str(tmp_path / "file")

    return save


@pytest.fixture
def read(save):
    def read(data, **options):
        new_job = new_job_of(save(data), **options)
        return [url for url, _ in new_job.pages], " ".join(sentences(new_job.findings))

    return read


@pytest.fixture
def headers(save):
    return lambda data: new_job_of(SITE, header=f"@{save(data)}").secrets.site_headers["desktop"]


@pytest.mark.parametrize("value", ["`c'by/or$Ke~", "a~{b~}", "+AGE-", "a; charset=cp1252; é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_header_is_sent_as_written(headers, value, encoding):
    assert headers(f"X-Token: {value}\r\n".encode(encoding)) == {"X-Token": value}


@pytest.mark.parametrize("data", ["", "\ufeff", " \r\n", "# Cookie: a=1\n"])
def test_an_empty_header_file_is_refused(headers, data):
    with pytest.raises(InvalidInput, match="holds no header"):
        headers(data)


def test_repeated_headers_are_all_sent(headers):
    sent = headers("Cookie: a=1\nX-Tag: x\ncookie: b=2\nX-Tag: y\n")
    assert sent == {"Cookie": "a=1; b=2", "X-Tag": "x, y"}


@pytest.mark.parametrize(
    ("tail", "sent"),
    [("?c=€", "?c=%E2%82%AC"), ("\u200b", ""), ("?charset=cp1252&é", "?charset=cp1252&%C3%A9")],
)
def test_utf_8_is_never_taken_for_another_encoding(read, tail, sent):
    assert read(f"{A}{tail}\r" * 3) == ([A + sent] * 3, "")


def test_a_guessed_encoding_is_named(read):
    urls, notes = read(f"{SITE}/café".encode("cp1252"))
    assert urls == [f"{SITE}/caf%C3%A9"]
    assert "read as Windows-1252" in notes
    assert "save it as UTF-8" in read(f"{SITE}/новости".encode("cp1251"))[1]


def test_of_two_url_columns_one_is_named_and_either_can_be_chosen(read):
    table = f"Old,New\n{A},{B}\n"
    urls, notes = read(table)
    assert urls == [A]
    assert "column 'Old', and not from 'New'; --column" in notes
    assert read(table, column="new") == read(table, column="2") == ([B], "")
    assert "column 1, and not from 2" in read(f"{A},{B}\n" * 2)[1]


@pytest.mark.parametrize("column", ["Link", "Views", "3"])
def test_a_column_without_urls_is_refused_with_the_choices(read, column):
    with pytest.raises(InvalidInput, match=r"Option column: .* choose from URL, Views"):
        read(f"URL,Views\n{A},1\n", column=column)


def test_lines_that_may_be_rows_get_a_note_and_a_column_settles_it(read):
    urls, notes = read(f"{A},10\n")
    assert urls == [f"{A},10"]
    assert "whole line" in notes
    assert read(f"{A},10\n", column="1") == ([A], "")


@pytest.mark.parametrize(
    "data",
    [
        "/a\n/b\n",
        "Source,Page path\nother.example,/a\nother.example,/b\n",
        "# Pages\n# 20240101-20240131\n\nPage path and screen class\tViews\n/a\t1,200\n/b\t3\n",
        "<urlset><url><loc>/a</loc></url><url><loc>/b</loc></url></urlset>",
    ],
)
def test_bare_paths_need_a_base(read, data):
    with pytest.raises(InvalidInput, match=r"paths with no host.*--base"):
        read(data)
    assert read(data, base="example.com")[0] == read(data, base=f"{SITE}/")[0] == [A, B]


@pytest.mark.parametrize("base", ["", "/a", A, f"{SITE}/?a", "ftp://a.com", "me:secret@a.com"])
def test_a_base_must_be_an_origin(read, base):
    with pytest.raises(InvalidInput, match="Option base: must be an origin"):
        read("/a", base=base)


@pytest.mark.parametrize("option", ["base", "column"])
def test_the_options_of_a_file_are_refused_without_one(option):
    with pytest.raises(InvalidInput, match=f"Option {option}: it is for a file"):
        new_job_of(SITE, **{option: "example.com"})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04\x14\0", "save it as CSV"),
        (gzip.compress(b"a,b\n", mtime=0), "archive"),
        (A.encode("utf-16-be"), "UTF-16 with a BOM"),
        (f"{A},一、二".encode("cp932"), "encoding is not UTF-8"),
        (f"\n<!DOCTYPE html>\n<p>\n{A}\n", "an HTML page"),
        (f'<html lang="en"><a href="{A}">'.encode("utf-16"), "an HTML page"),
        (f"This XML file does not appear to have any style.\n{SITEMAP}", "a sitemap copied"),
        (f"{A} 2024-01-31 daily 0.8 {B} 2024-01-31 daily 0.5", "a sitemap copied"),
        (f"{A} 2024-01-31T10:00:00Z\n{B} 2024-01-31T10:00:00Z", "a sitemap copied"),
        (f"{A}2024-01-31{B}2024-01-31", "a sitemap copied"),
        (f"{A}weekly0.8{B}weekly0.5", "a sitemap copied"),
        ("example.com/a, example.com/b", "more than one URL"),
        ("", "Found no URL"),
    ],
)
def test_a_file_of_no_use_is_refused_with_the_cause(read, data, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(data)


@pytest.mark.parametrize(
    "data", [SITEMAP, SITEMAP.encode("utf-16"), gzip.compress(A.encode(), mtime=0), f"<{A}>"]
)
def test_sitemaps_and_lists_are_told_apart(read, data):
    assert read(data) == ([A], "")


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", len(A))
    assert read(A)[0] == [A]
    with pytest.raises(InvalidInput, match="over the limit"):
        read(f"{A}\n")


def test_a_command_that_reads_no_file_does_not_import_the_decoder(tmp_path):
    code = (
        "import sys, bee.cli.app, bee.jobs.preparing, bee.settings; bee.settings.load_settings();"
        "sys.exit('charset_normalizer' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
