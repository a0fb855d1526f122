"""macOS and Windows, as far as taking calls away from Linux can stand for them."""

import json
import subprocess
import sys

import pytest

from tests.support.caches import Nginx
from tests.support.fleet import BEE, environment

ONLY_ON_LINUX = """
import os, select, signal, socket, sys
import psutil  # It chooses its own calls by the real system.

def take(module, *starts):
    for name in [name for name in vars(module) if name.startswith(starts)]:
        delattr(module, name)

take(os, "sched_", "pidfd_", "memfd_", "eventfd", "pipe2", "fdatasync", "posix_f", "O_TMPFILE")
take(select, "epoll"), take(signal, "pidfd_", "sigtimedwait", "sigwaitinfo")
take(socket, "TCP_KEEPIDLE", "TCP_USER_TIMEOUT", "TCP_CORK", "TCP_QUICKACK", "SO_PEERCRED")
sys.modules.pop("selectors", None)
"""
ONLY_ON_POSIX = """
take(os, "getuid", "geteuid", "getegid", "fork", "register_at_fork", "setsid", "killpg", "chown")
take(signal, "SIGKILL", "SIGHUP", "SIGPIPE", "SIGUSR", "SIGALRM", "SIGCHLD", "alarm", "setitimer")
take(socket, "AF_UNIX")
sys.modules |= dict.fromkeys(("fcntl", "pwd", "grp", "resource", "termios"))
"""


@pytest.fixture
def without(tmp_path):
    """Gives a function that runs a program in which, and in whose children, those calls lack."""

    def make(code, **settings):
        (tmp_path / "sitecustomize.py").write_text(code)
        env = environment(**settings) | {"PYTHONPATH": str(tmp_path)}
        return lambda *command: subprocess.run(
            command, env=env, capture_output=True, text=True, timeout=120
        )

    return make


def test_the_embedded_stack_warms_a_site_with_no_call_that_only_linux_has(
    without, open_folder, site, running
):
    site.add_pages(3)
    run, url = without(ONLY_ON_LINUX, home=open_folder), running(Nginx(site.url)).url
    try:
        warmed = run(BEE, "warm", f"{url}/p/0", f"{url}/p/1", "--min-warm", "100")
    finally:
        run(BEE, "down")
    assert warmed.returncode == 0, warmed.stderr


def test_with_no_posix_call_a_check_and_a_client_work_and_the_rest_says_why_not(
    without, fleet, site, running
):
    site.add_pages(1)
    url, code = f"{running(Nginx(site.url)).url}/p/0", ONLY_ON_LINUX + ONLY_ON_POSIX
    alone = without(code)
    assert json.loads(alone(BEE, "check", url, "--json").stdout)["cache"] == "nginx"
    for command in (["warm", url], ["up"], ["worker"], ["api"]):
        refused = alone(BEE, *command)
        assert (refused.returncode, "needs Linux or macOS" in refused.stderr) == (3, True), command
    client = without(code, database_url=fleet.database_url, redis_url=fleet.redis_url)
    program = f"from bee import Bee; print(Bee().warm(page={url!r}).wait(60).warm_percent)"
    assert client(sys.executable, "-c", program).stdout == "100.0\n"
    assert client(BEE, "warm", url, "--min-warm", "100").returncode == 0
