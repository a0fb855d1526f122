"""The gate step of action.yml, with its own `run` and `env`, against nginx."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from markdown_it import MarkdownIt

from scripts.github_action import Outcome, summary
from tests.support.fleet import environment
from tests.support.releases import REFRESH, SECRET, refreshed_varnish, visit
from tests.support.site import Reply
from tests.support.waiting import eventually

MARKUP = "##[error]x ``` <img> [a](b) | ::warning::y"


def rendered(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown)


def test_a_passed_gate_takes_every_input_as_it_is_and_keeps_the_header_private(
    fleet, start, site, cache, workspace
):
    texts = ["--insecure", "$(touch ran) `touch ran` \"'; touch ran #"]
    asked, answer = threading.Event(), threading.Event()

    def page(_):
        asked.set()
        answer.wait(60)
        return Reply(" ".join(texts))

    site.serve_with("/page", page)
    (workspace / "--detach").write_text(f"{cache.url}/page\n{cache.url}/left/out\n")
    (workspace / "more headers").write_text("X-More: yes\n")
    step = start(
        fleet.env,
        target="--detach\n",
        expect="\n\n".join(texts),
        header="X-Key: s3cret $HOME\r\n@more headers\nX-Other: 2\n",
        args="--cooldown 0 --exclude '/left/*' \\\n  --user-agent \"$(touch ran) *\"",
    )
    assert asked.wait(60)
    script = psutil.Process(step.process.pid)
    (command,) = script.children()
    assert "s3cret" not in str([script.cmdline(), command.cmdline(), command.environ()])
    (private,) = [file for file in step.temp.rglob("*") if file.is_file()]
    assert private.stat().st_mode & 0o077 == 0
    answer.set()

    assert step.status == 0
    (seen,) = site.page_requests
    sent = [seen.headers[name] for name in ("x-key", "x-more", "x-other", "user-agent")]
    assert sent == ["s3cret $HOME", "yes", "2", "$(touch ran) *"]
    assert not (workspace / "ran").exists()
    assert step.summary.startswith("### The cache gate passed\n")
    assert f"| `{cache.domain}` | completed | 100% | 95% | 1 | 0 |\n" in step.summary
    assert step.outputs["warm-percent"] == "100"
    report = Path(step.outputs["report"])
    assert step.outputs["job-id"] in report.read_text()
    assert "s3cret" not in step.log + step.summary + report.read_text()
    assert [file for file in step.temp.rglob("*") if file.is_file()] == [report]
    assert step.commands == []


@pytest.mark.long
def test_a_missed_gate_names_the_reasons_and_what_a_site_says_stays_text(
    fleet, start, site, cache, make_site
):
    other = make_site()
    site.serve("/p/0", headers={"Vary": MARKUP})
    site.serve("/cart", headers={"Set-Cookie": "id=1"})
    step = start(
        fleet.env,
        target=f"{cache.url}/p/0\n{cache.url}/cart\n{other.url}/gone",
        min_warm="50",
        args="--cooldown 0 --retries 0",
    )
    assert step.status == 4
    assert step.summary.startswith("### The cache gate was missed\n")
    assert "| completed | 50% | 50% | 2 | 0 |\n" in step.summary
    assert f"Set-Cookie, as at {cache.url}/cart" in step.summary
    assert "HTTP 404" in step.summary
    assert "##[error]x" in step.log.lower()
    assert step.commands == [
        "::error title=Bee::The cache gate was missed. The job summary says why."
    ]
    html = rendered(step.summary).lower()
    assert "&lt;img&gt;, [a](b)" in html
    assert "<img" not in html
    assert list(step.outputs) == ["job-id", "warm-percent", "report"]
    assert step.outputs["warm-percent"] == "0"
    reports = [Path(line) for line in step.outputs["report"].splitlines()]
    assert [file.stem for file in reports if file.exists()] == step.outputs["job-id"].splitlines()
    assert len(reports) == 2


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"target": " \n"}, "The target input is empty"),
        ({"refresh_header": ""}, "The refresh-header input is empty"),
        ({"min_warm": ""}, "The min-warm input is empty"),
        ({"deadline": "1\n::error::x\nreport=y"}, "Option --deadline"),
        ({"args": "--include 'open"}, "No closing quotation"),
        ({"args": "--exclude"}, "requires an argument"),
        ({"args": "--detach"}, "cannot hold --detach"),
        ({"args": "--header='X-Key: s3cret'"}, "use the header input"),
        ({"args": "--help"}, "Bee ran no job"),
    ],
)
def test_bad_input_fails_the_step_with_a_summary(start, site, inputs, complaint):
    step = start(environment(embedded="never"), **{"target": site.url} | inputs)
    assert step.status == 2
    assert complaint in step.summary
    assert "s3cret" not in step.log + step.summary
    assert len(step.commands) == 1
    assert step.outputs == {}
    assert list(step.temp.iterdir()) == []


def test_sigint_cancels_the_job_where_bee_alone_would_pause_it(fleet, bee, start, site, cache):
    site.add_pages(50)
    step = start(fleet.env, target=cache.url, args="--concurrency 1 --cooldown 2")
    eventually(lambda: "Job " in step.log)
    os.killpg(step.process.pid, signal.SIGINT)
    assert step.status == 143
    assert step.summary.startswith("### The cache gate was cancelled\n")
    assert bee.job(step.outputs["job-id"]).status().status == "cancelled"
    assert step.outputs["report"] == ""


def test_the_embedded_stack_ends_with_the_step_even_while_a_request_hangs(start, site):
    site.serve("/page", delay=600)
    step = start(environment(), target=f"{site.url}/page", args="--request-timeout 600")
    eventually(lambda: site.page_requests, 120)
    stack = psutil.Process(step.process.pid).children(recursive=True)
    assert "postgres" in [name_if_alive(process) for process in stack]
    step.process.terminate()
    assert step.status == 143
    assert "| cancelled |" in step.summary
    assert list(filter(None, map(name_if_alive, stack))) == []
    assert [file for file in step.temp.rglob("*") if file.is_file()] == []


@pytest.mark.long
@pytest.mark.parametrize("cancels_after", [None, 1, 2.5])
def test_no_process_outlives_the_step(start, site, cache, cancels_after):
    site.add_pages(1)
    step = start(environment(), target=cache.url)
    if cancels_after:  # While the stack starts.
        time.sleep(cancels_after), step.process.terminate()
    assert step.status in ((0, 143, -15) if cancels_after else (0,))
    everyone = psutil.process_iter(["cmdline", "cwd", "environ"])
    assert [one.cmdline() for one in everyone if str(step.temp) in str(one.info)] == []


def name_if_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE and process.name()


def job(**values):
    known = {"id": "ab", "domain": "example.com", "status": "completed", "min_warm": 95.0}
    return known | {"warm_percent": 100.0, "tasks": {"total": 1200, "failed": 0}} | values


@pytest.mark.parametrize(("replaced", "cell"), [(None, ""), (0, " 0 |"), (1200, " 1,200 |")])
def test_replaced_pages_are_counted_for_a_job_that_replaces(replaced, cell):
    text = summary(Outcome(0, [], [job(replaced=replaced)]))
    assert ("| Replaced |" in text) == bool(cell)
    assert text.endswith(f"| 1,200 | 0 |{cell}\n")


def test_a_summary_keeps_within_githubs_limit_and_makes_no_markup():
    said = ["example.com: 1 of 2 proven warm (50%).", *["```", MARKUP, "\N{HONEYBEE}" * 500] * 1000]
    text = summary(Outcome(4, said, [job(), *[job(domain="a`<img>|b")] * 5000]))
    assert len(text.encode()) < 2**20
    assert "<img" not in rendered(text)
    assert text.endswith("The log has the rest.\n")


@pytest.mark.long
def test_a_refresh_header_replaces_the_old_release_and_the_summary_counts_it(fleet, start, site):
    site.serve("/page", "release-1")
    with refreshed_varnish(site.url) as cache:
        visit(url := f"{cache.url}/page")
        site.serve("/page", "release-2")
        step = start(fleet.env, target=url, expect="release-2", refresh_header=REFRESH)
        assert step.status == 0
    assert "| Failed | Replaced |\n" in step.summary
    assert "| completed | 100% | 95% | 1 | 0 | 1 |\n" in step.summary
    assert SECRET not in step.log + step.summary + Path(step.outputs["report"]).read_text()
