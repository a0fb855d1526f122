import shutil
import tempfile
from pathlib import Path

import pytest

from tests.release.installation import Installation


@pytest.fixture
def open_folder():
    """Unlike `tmp_path`, a folder that PostgreSQL's user can enter when the tests run as root."""
    folder = Path(tempfile.mkdtemp(prefix="bee-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def empty_database_url(postgres):
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture
def embedded(open_folder):
    """Today's Bee with a home that does not exist yet, and that is stopped afterwards."""
    with Installation(open_folder, home=open_folder / "home") as bee:
        yield bee
        bee.run("down")
        print(bee.logs())
