import subprocess
import sys
from dataclasses import replace

from bee.embedded import processes
from bee.embedded.child import Child
from bee.embedded.processes import Role, Started
from tests.support.waiting import eventually

DEAF = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(60)"


def test_a_stranger_with_a_recorded_pid_is_left_alone():
    with subprocess.Popen(["sleep", "60"]) as stranger:
        started = Started.of(Role.WORKER, stranger.pid)
        processes.stop([replace(started, start_time=started.start_time - 1)], grace=0)
        survived = stranger.poll() is None
        stranger.kill()
    assert survived


def test_a_process_that_ignores_the_request_to_stop_is_killed():
    with subprocess.Popen([sys.executable, "-c", DEAF], stdout=subprocess.PIPE) as deaf:
        deaf.stdout.readline()
        processes.stop([Started.of(Role.WORKER, deaf.pid)], grace=0.1)
        assert deaf.wait(10) == -9


def test_a_child_that_keeps_dying_waits_ever_longer():
    child = Child(Role.WORKER, ["false"])
    for _ in range(4):
        eventually(child.start_if_due)
        eventually(lambda: not child.is_running())
    assert (child.deaths_in_a_row, child.exit_status) == (4, 1)
    assert not child.start_if_due()
