import io

import pytest
from rich.console import Console

from bee.cli.bar import picture
from bee.cli.progress import RateMeter
from bee.jobs.states import JobStatus

pytestmark = pytest.mark.unit

RUNNING = JobStatus.RUNNING


def drawn(progress):
    console = Console(file=io.StringIO(), width=80, height=24)
    console.print(picture(progress, console))
    return console.file.getvalue()


def test_the_rate_counts_only_what_was_done_while_watching(make_summary):
    meter = RateMeter()
    meter.read([make_summary(status=RUNNING, warmed=500, pending=500)], now=0)
    later = make_summary(status=RUNNING, warmed=530, pending=470, seconds_left=75)
    assert meter.read([later], now=2).figures() == (
        "530/1,000 done, 530 warm, 15.0/s, 1 min 15 s left"
    )


def test_the_bar_says_why_only_when_nothing_moves_and_takes_it_as_text(make_summary):
    meter = RateMeter()
    jobs = [make_summary(status=RUNNING, pending=5, why="[red]rest[/x]\x1b[2J")]
    assert "rest" not in drawn(meter.read(jobs, now=0))
    assert r"[red]rest[/x]\x1b[2J" in drawn(meter.read(jobs, now=5))


def test_fifty_jobs_fit_a_small_terminal(make_summary):
    jobs = [make_summary(status=RUNNING, domain=f"site{n}.example", pending=9) for n in range(50)]
    lines = drawn(RateMeter().read(jobs, now=0)).splitlines()
    assert len(lines) < 24
    assert "0/450 done" in lines[0]
    assert lines[-1] == "and 40 more"
