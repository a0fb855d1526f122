"""The README's own commands, with pip resolving every dependency afresh."""

import zipfile
from pathlib import Path

import pytest

from tests.support.installs import GIT, User, readme_block, run

THEIR_MODULE = """
import pathlib
from celery import Celery
pathlib.Path(__file__).with_suffix(".imported").touch()
app = Celery("theirs", broker="memory://")
broker_url = "memory://"
"""
THEIR_PROGRAM = """
import celery, tasks
{example}
import bee
assert celery.current_app.main == "theirs"
print(summary.status, summary.tasks["completed"], bee.__file__)
"""


def test_the_wheel_holds_all_of_the_source_and_installs_only_bee(wheel, clone):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    source = run(*GIT, "ls-files", "bee", "db", "tasks", cwd=clone).split()
    installed_as = {name if name.startswith("bee/") else f"bee/{name}" for name in source}
    assert packed == installed_as - {"bee/db", "bee/tasks"}


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "origin",
    ["wheel", *(pytest.param(one, marks=pytest.mark.installs) for one in ("git", "clone"))],
)
def test_it_warms_a_site_from_a_folder_with_modules_of_the_same_names(
    origin, wheel, clone, tmp_path, site
):
    _, install, _ = readme_block("sh").splitlines()
    source = {"wheel": wheel, "git": f"git+{clone.as_uri()}", "clone": "."}[origin]
    site.add_pages(2)
    with User(tmp_path) as user:
        user.shell(install.replace(" . ", f" {source} "), cwd=clone if origin == "clone" else None)
        for name in ("tasks", "db", "celeryconfig"):
            (user.project / f"{name}.py").write_text(THEIR_MODULE)

        user.warms_as_the_readme_says()
        assert list(user.project.glob("*.imported")) == []

        example = readme_block("python").replace("example.com", site.url)
        status, completed, module = user.python(THEIR_PROGRAM.format(example=example)).split()
        assert (status, completed) == ("completed", "2")
        assert Path(module).is_relative_to(user.venv)
        assert list(user.project.glob("*.imported")) == [user.project / "tasks.imported"]
        user.shell("bee doctor")
