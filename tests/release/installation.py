"""A Bee as its user has it: the `bee` command, a Python that imports it, and settings."""

import json
import re
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

from tests.support.fleet import BEE, environment

CHECKOUT = Path(__file__).parents[2]
_SEND = """
import json, os, sys, celery
app = celery.Celery(broker=os.environ["BEE_REDIS_URL"])
app.send_task("bee.submit_job", kwargs=json.loads(sys.argv[1]), queue="discovery")
"""


class Installation:
    """Today's Bee, unless PYTHONPATH names a release. Keywords are as for `environment`."""

    def __init__(self, folder, **settings):
        self.folder = folder
        self.env = environment(log_format="json", **settings)
        self._spawned = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._spawned:
            with process:
                process.kill()

    def run(self, *arguments):
        return self._run(BEE, *arguments)

    def text(self, *arguments):
        return _output_of(self.run(*arguments))

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def python(self, *arguments):
        return _output_of(self._run(sys.executable, "-P", *arguments))

    def submit(self, *arguments):
        return self.text("warm", *arguments, "--detach")

    def send_by_celery(self, **keywords):
        self.python("-c", _SEND, json.dumps(keywords))

    def spawn(self, *arguments, env=None, **options):
        """Start a command that is killed on leaving. Its output goes to `logs` by default."""
        with (self.folder / f"{arguments[0]}.log").open("a") as log:
            process = subprocess.Popen(
                [BEE, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                cwd=self.folder,
                env=self.env | (env or {}),
                **{"stdout": log, "stderr": log} | options,
            )
        self._spawned.append(process)
        return process

    def logs(self):
        return "".join(log.read_text(errors="replace") for log in self.folder.rglob("*.log"))

    def logged_errors(self):
        return re.findall(r'.*(?:"level": "(?:error|critical)"|Traceback).*', self.logs())

    def _run(self, *command):
        return subprocess.run(
            list(map(str, command)),
            input="",
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=self.env,
            timeout=90,
        )


def is_in_history(commit):
    return _git("cat-file", "-e", f"{commit}^{{commit}}").returncode == 0


def unpack(commit, folder):
    """Put a release's source in `folder`, which can then lead PYTHONPATH."""
    archive = _git("archive", commit)
    assert archive.returncode == 0, archive.stderr
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def source_of(process):
    """Where a running Python, given as a psutil process, finds `bee`."""
    code = "import importlib.util; print(importlib.util.find_spec('bee').origin)"
    command = [sys.executable, "-P", "-c", code]
    origin = subprocess.check_output(command, env=process.environ(), cwd=process.cwd(), text=True)
    return Path(origin).parents[1]


def _git(*arguments):
    return subprocess.run(["git", "-C", CHECKOUT, *arguments], capture_output=True)


def _output_of(run):
    assert run.returncode == 0, f"{run.args} gave {run.returncode}:\n{run.stdout}{run.stderr}"
    return run.stdout.strip()
