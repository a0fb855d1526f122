"""Bee is upgraded while the release's embedded stack still runs."""

from contextlib import suppress

import psutil
import pytest

from tests.release import data_set
from tests.release.installation import Installation, is_in_history, source_of, unpack
from tests.support.servers import has_ended
from tests.support.waiting import eventually

PAGES = 200


@pytest.mark.parametrize("release", data_set.ALL, ids=str)
@pytest.mark.long
def test_todays_command_replaces_the_stack_and_its_job_finishes(release, embedded, site, tmp_path):
    commit = release.read("story")["commit"]
    if not is_in_history(commit):
        pytest.skip(f"This checkout's history lacks the release, commit {commit}.")
    source, home = unpack(commit, tmp_path), embedded.env["BEE_HOME"]
    paths = site.add_pages(PAGES)
    site.latency = 1  # So that the release could not finish the job before the test times out.
    old = Installation(embedded.folder, home=home, PYTHONPATH=source)
    job = old.submit(site.url, "--no-verify", "--concurrency", 1, "--cooldown", 0)
    eventually(lambda: len(site.page_requests) >= 2, 60)
    old_stack = _stack_in(home)
    workers = [process for process, command in old_stack.items() if "worker" in command]
    assert {source_of(worker) for worker in workers} == {source}

    [under_way] = embedded.json("status", job)["jobs"]

    assert under_way["status"] == "running"
    assert [process for process in old_stack if not has_ended(process)] == []
    assert [process for process in _stack_in(home) if _has_on_its_path(process, source)] == []
    site.latency = 0
    [ended] = embedded.json("wait", job)["jobs"]
    assert ended["status"] == "completed"
    assert ended["tasks"]["completed"] == ended["tasks"]["total"] == PAGES
    assert {seen.path for seen in site.page_requests} == set(paths)
    assert embedded.logged_errors() == []


def _stack_in(home):
    """The command lines of the processes that work in that home: all of a stack's do."""
    return {
        process: process.info["cmdline"] or []
        for process in psutil.process_iter(["cwd", "cmdline"])
        if (process.info["cwd"] or "").startswith(home)
    }


def _has_on_its_path(process, source):
    with suppress(psutil.NoSuchProcess):
        return process.environ().get("PYTHONPATH") == str(source)
