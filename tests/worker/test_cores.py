import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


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
