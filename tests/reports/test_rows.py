import csv
import itertools
import json
from dataclasses import replace

import pytest

from bee.cache.states import Verdict
from bee.jobs.states import TaskStatus
from bee.reports.rows import Format, report_lines
from bee.reports.summary import ResultRow

pytestmark = pytest.mark.unit

ROW = ResultRow(
    url="https://example.com/a,b",
    profile="desktop",
    node=None,
    status=TaskStatus.COMPLETED,
    http_status=200,
    cache=Verdict.ALREADY_WARM,
    reason=None,
    attempts=1,
    cold_ms=None,
    warm_ms=1.25,
    cold_ttfb_ms=None,
    warm_ttfb_ms=0.0,
    size=10,
    redirects=["https://example.com/b", "https://example.com/c"],
    found_on="https://example.com/",
    edge=None,
    ttl=None,
    vary=None,
)


def test_an_unmeasured_figure_is_null_in_json_and_a_measured_zero_is_zero():
    (row,) = map(json.loads, report_lines([ROW], Format.JSONL))
    assert (row["cold_ms"], row["warm_ttfb_ms"], row["cache"]) == (None, 0, "already_warm")
    assert row["redirects"] == ROW.redirects


def test_csv_reads_back_with_unmeasured_figures_empty():
    (row,) = csv.DictReader(report_lines([ROW], Format.CSV))
    assert (row["url"], row["cold_ms"], row["warm_ms"]) == (ROW.url, "", "1.25")
    assert row["redirects"].split() == ROW.redirects


def test_a_header_that_is_a_formula_stays_text_in_csv():
    (row,) = csv.DictReader(report_lines([replace(ROW, vary='=A1,"x"')], Format.CSV))
    assert row["vary"] == '\'=A1,"x"'


def test_the_table_says_where_a_broken_link_was_found():
    broken = replace(ROW, status=TaskStatus.FAILED, cache=None, reason="HTTP 404", redirects=[])
    _, line = report_lines([broken], Format.TABLE)
    assert line.startswith("failed")
    assert line.endswith(f"{ROW.url}  (HTTP 404; found on https://example.com/)")


@pytest.mark.parametrize("form", sorted(set(Format) - {Format.HTML}))
def test_no_format_lets_a_site_drive_the_terminal(form):
    *_, line = report_lines([replace(ROW, reason="a\x1b[2J\n\u202eb")], form)
    assert line.isprintable()
    assert "[2J" in line


@pytest.mark.parametrize("form", sorted(set(Format) - {Format.HTML}))
def test_every_format_streams(form):
    rows = iter([ROW] * 100)
    assert len(list(itertools.islice(report_lines(rows, form), 3))) == 3
    assert len(list(rows)) >= 97
