import shutil
import tempfile
from pathlib import Path

import pytest

from bee.embedded import stack
from bee.settings import load_settings
from tests.support.stacks import log_path


@pytest.fixture
def open_folder():
    """Unlike `tmp_path`, a folder that PostgreSQL's user can enter when the tests run as root."""
    folder = Path(tempfile.mkdtemp(prefix="bee-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def new_stack(tmp_path, open_folder):
    """Makes settings, and afterwards stops whatever was started with them."""
    made = []

    def make(**arguments):
        made.append(load_settings(**{"home": tmp_path / "home", **arguments}))
        return made[-1]

    yield make
    for settings in made:
        if log_path(settings).exists():
            print(log_path(settings).read_text(errors="replace")[-20_000:])
        stack.stop(settings)
        shutil.rmtree(stack.home_of(settings), ignore_errors=True)
