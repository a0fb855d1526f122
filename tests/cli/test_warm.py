import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from itertools import takewhile

import pytest
import sqlalchemy as sa

from tests.support.caches import Nginx
from tests.support.site import free_port
from tests.support.waiting import eventually

HIT = {"X-Cache": "HIT"}


def only_job(stdout):
    (job,) = json.loads(stdout)["jobs"]
    return job


def test_the_summary_says_what_was_warmed_and_why_the_rest_was_not(fleet, site):
    site.add_pages(4)
    site.serve("/p/3", "mine", headers={"Cache-Control": "no-store"})
    with Nginx(site.url) as cache:
        first = fleet.run("warm", cache.url, "--cooldown", 0)
        second = fleet.run("warm", cache.url, "--cooldown", 0, "--json")
    assert (first.returncode, second.returncode) == (0, 0), first.stderr
    assert "Using PostgreSQL" in first.stderr
    for words in ("3 warmed", "1 uncacheable", "no-store", "3 of 4 proven warm"):
        assert words in first.stdout
    job = only_job(second.stdout)
    assert (job["status"], job["tasks"]["total"]) == ("completed", 4)
    assert (job["cache"]["already_warm"], job["cache"]["uncacheable"]) == (3, 1)


def test_a_site_with_no_cache_is_plainly_not_proven_warm(fleet, site):
    site.add_pages(1)
    assert "Nothing is proven warm." in fleet.run("warm", site.url).stdout


@pytest.mark.parametrize(
    ("gate", "status", "words"),
    [([], 1, "1 failed"), (["--min-warm", 50], 0, "passed"), (["--min-warm", 51], 4, "missed")],
)
def test_a_failed_page_fails_the_run_unless_a_gate_decides(fleet, site, gate, status, words):
    site.serve("/here", headers=HIT)
    result = fleet.run("warm", "--page", f"{site.url}/here", "--page", f"{site.url}/gone", *gate)
    assert result.returncode == status
    assert words in result.stdout


def test_a_job_that_fails_says_why_on_standard_error(fleet, site):
    site.add_pages(1)
    site.serve("/robots.txt", "User-agent: *\nDisallow: /\n")
    result = fleet.run("warm", site.url)
    assert result.returncode == 1
    assert "--ignore-robots" in result.stderr.splitlines()[-1]


def test_a_list_on_standard_input_makes_a_job_for_each_domain(fleet, make_site):
    sites = [make_site(), make_site()]
    urls = [site.url + path for site in sites for path in site.add_pages(1)]
    result = fleet.run("warm", "-", "--json", "--header", "X-Key: k", input="\n".join(urls))
    jobs = json.loads(result.stdout)["jobs"]
    assert {job["domain"] for job in jobs} == {site.domain for site in sites}
    assert [site.page_requests[0].headers["x-key"] for site in sites] == ["k", "k"]
    assert result.stderr.endswith("In all, 2 jobs: 2 completed; 0 of 2 proven warm; 0 failed.\n")


def test_a_dry_run_lists_each_url_once_and_requests_no_page(fleet, site):
    urls = [site.url + path for path in site.add_pages(3)]
    command = ("warm", site.url, "--dry-run", "--profile", "desktop", "--profile", "mobile")
    result = fleet.run(*command)
    assert (result.returncode, sorted(result.stdout.splitlines())) == (0, urls)
    assert sorted(json.loads(fleet.run(*command, "--json").stdout)["urls"]) == urls
    assert site.page_requests == []


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["./missing.txt"], "missing.txt"), (["127.0.0.1:9", "--max-pages", 0], "--max-pages")],
)
def test_bad_input_is_named_as_it_was_typed(fleet, arguments, named):
    result = fleet.run("warm", *arguments)
    assert result.returncode == 2
    assert named in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("sent", "status", "state"),
    [(signal.SIGINT, 130, "paused"), (signal.SIGTERM, 143, "cancelled")],
)
def test_ctrl_c_pauses_and_sigterm_cancels(fleet, bee, site, sent, status, state):
    site.add_pages(200)
    command = fleet.spawn("warm", site.url, "--json")
    eventually(lambda: site.page_requests)
    command.send_signal(sent)
    stdout, stderr = command.communicate(timeout=30)
    job = only_job(stdout)
    assert (command.returncode, job["status"]) == (status, state)
    assert bee.job(job["id"]).status().status == state
    assert (f"bee resume {job['id']}" in stderr) == (state == "paused")


def test_a_signal_during_submission_still_reaches_the_job(own_fleet, site):
    fleet = own_fleet()
    blocked = sa.text(
        "SELECT count(*) FROM pg_locks WHERE relation = 'jobs'::regclass AND NOT granted"
    )
    with fleet.database.transaction() as connection:
        connection.exec_driver_sql("LOCK TABLE jobs")
        command = fleet.spawn("warm", site.url, "--json")
        eventually(lambda: connection.scalar(blocked))
        command.terminate()
    stdout, _ = command.communicate(timeout=30)
    assert (command.returncode, only_job(stdout)["status"]) == (143, "cancelled")


def test_ctrl_c_ends_a_wait_for_standard_input(fleet):
    command = fleet.spawn("warm", "-", "--json", stdin=subprocess.PIPE)
    # More than a pipe holds, so the command is reading by the time this returns.
    command.stdin.write("\n" * 2**20)
    command.stdin.flush()
    command.send_signal(signal.SIGINT)
    assert command.wait(30) == 130
    assert json.loads(command.stdout.read())["jobs"] == []


def test_with_no_worker_detach_succeeds_and_waiting_says_so(own_fleet):
    fleet = own_fleet()
    detached = fleet.run("warm", f"http://127.0.0.1:{free_port()}", "--detach")
    waited = fleet.run("wait", detached.stdout.strip(), "--json")
    assert (detached.returncode, waited.returncode) == (0, 3)
    assert only_job(waited.stdout)["id"] == detached.stdout.strip()
    assert "worker" in waited.stderr.splitlines()[-1]


def test_a_terminal_gets_a_live_bar_and_its_cursor_back(fleet, site):
    site.add_pages(30)
    ours, theirs = pty.openpty()
    command = fleet.spawn("warm", site.url, "--json", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    screen = b""
    # Linux ends a terminal's output with EIO.
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            screen += chunk
    assert only_job(command.communicate()[0])["status"] == "completed"
    assert all(piece.encode() in screen for piece in ("━", "/30 done", "/s", " left"))
    assert screen.rfind(b"\x1b[?25h") > screen.rfind(b"\x1b[?25l")


def test_while_only_retries_are_left_the_result_so_far_is_shown_with_the_way_out(fleet, site):
    site.serve("/good", headers={"X-Cache-Status": "HIT"}), site.serve("/bad", status=500)
    command = fleet.spawn("warm", "--page", f"{site.url}/good", "--page", f"{site.url}/bad")
    said = "".join(takewhile(lambda line: "--retries 0" not in line, command.stderr))
    assert "1 of 2 proven warm (50%). That is so far." in said
    assert re.search(r"tried again in \d+ s. The last try is in about 10 min", said)
    assert fleet.run("cancel", re.search(r"bee cancel (\w+)", said)[1]).returncode == 0
    assert command.wait(30) == 1
