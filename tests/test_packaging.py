"""Bee as its users get it: installed outside the checkout, and run among their own modules."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.fleet import environment

CHECKOUT = Path(__file__).parent.parent
UV = (sys.executable, "-m", "uv", "--quiet", "--offline", "--no-cache")
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
THEIR_MODULE = """
import pathlib
from celery import Celery
pathlib.Path(__file__).with_suffix(".imported").touch()
app = Celery("theirs", broker="memory://")
broker_url = "memory://"
"""
THEIR_PROGRAM = """
import sys
import celery
import bee, tasks
summary = bee.Bee().warm(sys.argv[1]).wait(timeout=60)
assert celery.current_app.main == "theirs"
print(summary.status, bee.__file__)
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's source, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("bee", "db", "tasks"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / name, folder / name, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, folder)
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Bee"]):
        run(*GIT, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    options = ("--no-build-isolation", "--python", sys.executable, "--out-dir", folder)
    run(*UV, "build", *options, repository)  # By way of the sdist, which so is tested too.
    return next(folder.glob("*.whl"))


def install(requirement, folder):
    """Into a new environment that borrows this one's libraries, but not its Bee."""
    venv.create(folder, symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ("--no-deps", "--no-build-isolation", "--compile-bytecode")
    run(*UV, "pip", "install", "--python", folder / "bin/python", *options, requirement)
    return folder / "bin"


def test_the_wheel_holds_all_of_the_source_and_installs_only_bee(wheel, repository):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    source = run(*GIT, "ls-files", "bee", "db", "tasks", cwd=repository).split()
    installed_as = {name if name.startswith("bee/") else f"bee/{name}" for name in source}
    assert packed == installed_as - {"bee/db", "bee/tasks"}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_in_a_folder_with_modules_of_the_same_names(
    origin, wheel, repository, tmp_path, site
):
    requirement = wheel if origin == "wheel" else f"git+{repository.as_uri()}"
    programs = install(requirement, tmp_path / "venv")
    project = tmp_path / "project"
    project.mkdir()
    for name in ("tasks", "db", "celeryconfig"):
        (project / f"{name}.py").write_text(THEIR_MODULE)
    paths = site.add_pages(2)
    there = {"cwd": project, "env": environment(home=tmp_path / "home")}

    try:
        (job,) = json.loads(run(programs / "bee", "warm", site.url, "--json", **there))["jobs"]
        assert job["tasks"]["completed"] >= len(paths)
        assert list(project.glob("*.imported")) == []

        status, module = run(programs / "python", "-c", THEIR_PROGRAM, site.url, **there).split()
        assert status == "completed"
        assert Path(module).is_relative_to(tmp_path / "venv")
        assert list(project.glob("*.imported")) == [project / "tasks.imported"]
    finally:
        run(programs / "bee", "down", **there)
        shutil.rmtree(tmp_path / "home", ignore_errors=True)
