"""action.yml and its manual, as GitHub would read them."""

import re
import subprocess
import sys

import pytest
import yaml

from bee.embedded.programs import COMPLETE
from tests.support.action import ACTION, STEPS
from tests.support.installs import CHECKOUT

MANUAL = (CHECKOUT / "docs/how-to/github-action.md").read_text()


def actionlint():
    prefix = CHECKOUT / ".tools/actionlint"
    if not (prefix / COMPLETE).exists():
        # Its exit status says nothing: rattler can crash an interpreter at exit.
        subprocess.run([sys.executable, "-m", "bee.embedded.download", "actionlint 1.7.*", prefix])
    assert (prefix / COMPLETE).exists(), "actionlint could not be downloaded from conda-forge"
    return prefix / "bin/actionlint"


def steps_as_a_workflow():
    """actionlint does not look into an action's steps, but it does into a reusable workflow's."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})


@pytest.mark.long
def test_actionlint_passes_the_action_and_the_example_and_finds_mistakes_in_them(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github/workflows").mkdir(parents=True)
    sound = {
        "action.yml": (CHECKOUT / "action.yml").read_text(),
        ".github/workflows/ci.yml": (CHECKOUT / ".github/workflows/ci.yml").read_text(),
        ".github/workflows/steps.yml": steps_as_a_workflow(),
        ".github/workflows/example.yml": re.search("```yaml\n(.*?)```", MANUAL, re.DOTALL)[1],
    }

    def lint(old="", new=""):
        for name, text in sound.items():
            (tmp_path / name).write_text(text.replace("OWNER/bee@REF", "./").replace(old, new))
        command = [actionlint(), "-oneline", "-shellcheck=", "-pyflakes="]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr

    assert lint() == (0, "")
    for old, new, complaint in [
        ("target: example.com", "site: example.com", 'missing input "target"'),
        ("bee.outputs.report", "bee.outputs.html", 'property "html" is not defined'),
        ("inputs.purge", "inputs.flush", 'property "flush" is not defined'),
        ("matrix.suite", "matrix.target", 'property "target" is not defined'),
        ("using: composite", "using: shell", 'invalid runner name "shell"'),
    ]:
        status, said = lint(old, new)
        assert status == 1
        assert complaint in said


def test_no_expression_is_part_of_a_script():
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []


def test_the_manual_lists_every_input_and_output():
    listed = re.findall(r"^\| `([a-z-]+)`", MANUAL, re.MULTILINE)
    assert listed == [*ACTION["inputs"], *ACTION["outputs"]]


def test_without_a_fit_python_the_summary_says_what_to_do(start, tmp_path):
    step = start({"PATH": str(tmp_path)}, name="install")
    assert step.status == 1
    assert "Python 3.11 or newer" in step.summary
    assert step.outputs == {}
