import os
import subprocess
import sys
import textwrap

import pytest

from bee.worker import cores


@pytest.mark.parametrize(
    ("load", "idle_here", "idle_elsewhere", "moves"),
    [
        pytest.param(0.48, 0.0, 0.55, True, id="two workers on one core, and servers on the other"),
        pytest.param(0.5, 0.0, 1.0, True, id="two workers on one core, and nothing on the other"),
        pytest.param(0.65, 0.06, 0.12, False, id="a worker on each core"),
        pytest.param(0.95, 0.0, 1.0, False, id="alone on a full core"),
        pytest.param(0.4, 0.5, 1.0, False, id="nearly alone on a core with room"),
        pytest.param(0.33, 0.0, 0.0, False, id="no room anywhere"),
    ],
)
def test_a_worker_leaves_a_core_that_it_shares_for_one_with_room(
    monkeypatch, load, idle_here, idle_elsewhere, moves
):
    monkeypatch.setattr(cores, "_ALL", frozenset([0, 1]))
    monkeypatch.setattr(cores.random, "random", lambda: 0)
    chooser = cores.CoreChooser()
    assert chooser._best({0: 1, 1: 0}, load) == {0}
    chooser._cores = frozenset([0])
    assert chooser._best({0: idle_here, 1: idle_elsewhere}, load) == ({1} if moves else {0})


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_threads_share_a_core_only_while_busy_and_programs_keep_them_all():
    """In a process of its own, whose use of the processor is set by hand."""
    program = """
        import os, threading, time
        from concurrent.futures import ThreadPoolExecutor
        from bee.worker import cores

        time.process_time = lambda: used
        used, every = 0, os.sched_getaffinity(0)
        consumer, launcher = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        launcher.submit(cores.use_every_core).result()
        cores_of = lambda thread: thread.submit(os.sched_getaffinity, 0).result()
        assert cores_of(consumer) == every

        chooser = cores.CoreChooser()
        used = 1000
        chooser.choose_a_core()
        assert len(cores_of(consumer)) == 1 and cores_of(consumer) == os.sched_getaffinity(0)
        assert cores_of(launcher) == every
        chooser.choose_a_core()
        assert cores_of(consumer) == every
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, timeout=60)


def test_a_system_that_cannot_place_threads_is_left_alone():
    program = """
        import os, time
        del os.sched_getaffinity, os.sched_setaffinity
        from bee.worker import cores

        cores.use_every_core()
        chooser = cores.CoreChooser()
        time.process_time = lambda: 1000
        assert chooser.choose_a_core() > 0
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], check=True, timeout=60)
