import sys

import pytest

from bee.embedded.child import Child, last_error
from bee.embedded.processes import Role
from tests.support.waiting import eventually


def run(script, times):
    child = Child(Role.WORKER, [sys.executable, "-c", script])
    for _ in range(times):
        assert not child.is_failing
        eventually(child.start_if_due)
        eventually(lambda: not child.is_running())
    return child


def test_a_child_that_crashes_twice_is_failing_and_keeps_its_last_error():
    child = run("import atexit; atexit.register(print, 'bye'); import no_such_module", 2)
    assert child.is_failing
    assert child.last_error == "ModuleNotFoundError: No module named 'no_such_module'"


def test_a_child_that_is_killed_is_failing_only_after_three_times():
    child = run("import os; os.kill(os.getpid(), 9)", 3)
    assert (child.is_failing, "SIGKILL" in child.last_error) == (True, True)


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("10:00 [7] FATAL:  no room\n10:00 [7] LOG:  shut down", "10:00 [7] FATAL: no room"),
        ("starting\nFailed opening Unix socket.\n\n", "Failed opening Unix socket"),
        ("", ""),
    ],
)
def test_the_last_error_is_picked_from_a_servers_output(output, error):
    assert last_error(output.splitlines()) == error
