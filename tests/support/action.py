"""The steps of action.yml, run as a GitHub runner runs them."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from tests.support.installs import CHECKOUT

ACTION = yaml.safe_load((CHECKOUT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


class Step:
    """A started step. Keywords are inputs. Bee is the tests' own, unless `venv` names another."""

    def __init__(self, folder, env, name="gate", venv=sys.prefix, **inputs):
        self._files = Path(tempfile.mkdtemp(dir=folder))
        self.temp = self._files / "temp"
        self.temp.mkdir()
        self._files.chmod(0o755)
        for file in ("output", "summary"):
            (self._files / file).touch()
        (self._files / "run.sh").write_text(STEPS[name]["run"])
        context = {"steps.install.outputs.venv": str(venv)}
        for key, declared in ACTION["inputs"].items():
            context[f"inputs.{key}"] = inputs.pop(
                key.replace("-", "_"), declared.get("default", "")
            )
        assert not inputs
        own = {
            variable: re.sub(r"\$\{\{ (\S+) \}\}", lambda found: context[found[1]], text)
            for variable, text in STEPS[name].get("env", {}).items()
        }
        runners = {
            "GITHUB_ACTION_PATH": str(CHECKOUT),
            "GITHUB_OUTPUT": str(self._files / "output"),
            "GITHUB_STEP_SUMMARY": str(self._files / "summary"),
            "RUNNER_TEMP": str(self.temp),
        }
        with (self._files / "log").open("wb") as log:
            self.process = subprocess.Popen(
                ["/bin/bash", "--noprofile", "--norc", "-eo", "pipefail", self._files / "run.sh"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=env | runners | own,
                start_new_session=True,
            )

    @property
    def status(self):
        return self.process.wait(120)

    @property
    def log(self):
        return (self._files / "log").read_text()

    @property
    def summary(self):
        return (self._files / "summary").read_text()

    @property
    def outputs(self):
        found, lines = {}, iter((self._files / "output").read_text().splitlines())
        for line in lines:
            name, sign, rest = re.fullmatch("(.+?)(=|<<)(.*)", line).groups()
            found[name] = rest if sign == "=" else "\n".join(iter(lines.__next__, rest))
        return found

    @property
    def commands(self):
        """The log's lines that a runner would obey, apart from stop-commands and its end."""
        obeyed, resume = [], None
        for line in self.log.splitlines():
            if resume:
                resume = None if resume in line else resume
            elif line.startswith("::stop-commands::"):
                resume = f"::{line.removeprefix('::stop-commands::')}::"
            elif line.lstrip().startswith("::") or "##[" in line:
                obeyed.append(line)
        assert resume is None
        return obeyed
