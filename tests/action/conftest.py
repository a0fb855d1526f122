import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.action import Step
from tests.support.caches import Nginx


@pytest.fixture
def workspace():
    """Unlike `tmp_path`, a folder that PostgreSQL's user can enter when the tests run as root."""
    folder = Path(tempfile.mkdtemp(prefix="bee-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def start(workspace):
    """Starts a `Step` in the workspace."""
    steps = []

    def make(env, **inputs):
        steps.append(Step(workspace, env, **inputs))
        return steps[-1]

    yield make
    for step in steps:
        step.process.terminate()
        print(step.status, step.log, step.summary, sep="\n")


@pytest.fixture
def cache(site):
    with Nginx(site.url) as nginx:
        yield nginx
