"""Bee as its users get it: in an empty environment, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.caches import Nginx
from tests.support.fleet import environment
from tests.support.site import Site

CHECKOUT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv", "--quiet")
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def readme_block(language, place=0):
    readme = (CHECKOUT / "README.md").read_text()
    return re.findall(f"```{language}\n(.*?)```", readme, re.DOTALL)[place]


class User:
    """Someone with a new virtual environment on their PATH, and a project folder of their own."""

    def __init__(self, folder, python=sys.executable):
        self.venv, self.project = folder / "venv", folder / "project"
        self.project.mkdir()
        run(python, "-m", "venv", self.venv)
        self.env = environment(home=folder / "home", PATH=f"{self.venv}/bin:{os.environ['PATH']}")
        self.env["PIP_COMPILE"] = "false"  # Most of the modules are never imported.
        for borrowed in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV"):
            self.env.pop(borrowed, None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if Path(self.env["BEE_HOME"]).exists():
            self.shell("bee down")
        for folder in (self.venv, self.env["BEE_HOME"]):
            shutil.rmtree(folder, ignore_errors=True)

    def shell(self, script, cwd=None):
        return run("sh", "-ec", script, cwd=cwd or self.project, env=self.env)

    def python(self, program):
        return run(self.venv / "bin/python", "-c", program, cwd=self.project, env=self.env)

    def warms_as_the_readme_says(self):
        """Judged by a visitor who comes afterwards, and by the origin's log."""
        *_, check = readme_block("sh").splitlines()
        warm = readme_block("sh", 1)
        with Site() as origin, Nginx(origin.url) as cache:
            paths = origin.add_pages(3)
            assert "3 of 3 proven warm" in self.shell(warm.replace("example.com", cache.url))
            run("curl", "--fail", "--noproxy", "*", *(cache.url + path for path in paths))
            assert [line.hit for line in cache.log() if "curl" in line.user_agent] == [True] * 3
            assert sorted(seen.path for seen in origin.page_requests) == paths
            check = check.partition("#")[0].replace("example.com", cache.url + paths[0])
            # Stock nginx misses for a campaign link, so the status is 1.
            assert "is cached by nginx" in self.shell(f"{check} || test $? = 1")
