import pytest

from bee.cache.causes import Reason
from bee.cli.exits import status_of_jobs
from bee.cli.wording import describe
from bee.jobs.states import JobStatus

pytestmark = pytest.mark.unit


def lines_of(summary, reasons=()):
    return [line.strip() for line in describe(summary, reasons)]


def test_one_cold_page_among_many_never_reads_as_all_warm(make_summary):
    lines = lines_of(make_summary(warmed=99_999, not_warming=1))
    assert lines[0] == "example.com: 99,999 of 100,000 proven warm (99.9%)."


def test_many_causes_are_cut_to_the_commonest_and_still_add_up(make_summary):
    reasons = [Reason("failed", f"HTTP {400 + n}", 2, "https://example.com/") for n in range(8)]
    lines = lines_of(make_summary(failed=16), reasons)
    assert "2 HTTP 404, as at https://example.com/" in lines
    assert "6 for other reasons" in lines


def test_urls_left_out_and_notes_are_told(make_summary):
    lines = lines_of(make_summary(warmed=1, left_out={"max_pages": 7}, notes=["Cut short."]))
    assert {"7 left out: past --max-pages", "Cut short."} <= set(lines)


def test_each_job_must_pass_its_gate(make_summary):
    passed = make_summary(warmed=9, failed=1, gate_passed=True)
    assert status_of_jobs([passed]) == 0
    assert status_of_jobs([passed, make_summary(unknown=1, gate_passed=False)]) == 4
    assert status_of_jobs([passed, make_summary(status=JobStatus.CANCELLED)]) == 1
