import json
from contextlib import ExitStack

import pytest

from bee.cli.app import run
from bee.db import health


class Agency:
    """A folder with a bee.toml, in which commands run without a process of their own."""

    def __init__(self, fleet, folder, capfd):
        self.fleet, self.folder, self._capfd = fleet, folder, capfd

    def write(self, **sites):
        tables = (
            f"[sites.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())
            for name, keys in sites.items()
        )
        (self.folder / "bee.toml").write_text("\n".join(tables))

    def run(self, *arguments):
        """The exit status, standard output and standard error."""
        return run([*map(str, arguments)]), *self._capfd.readouterr()

    def apply(self, *flags, **sites):
        if sites:
            self.write(**sites)
        status, output, errors = self.run("apply", "--json", *flags)
        assert status == 0, errors
        return {step["site"]: step for step in json.loads(output)["sites"]}


@pytest.fixture
def agency_of(tmp_path, monkeypatch, capfd):
    def make(fleet):
        monkeypatch.setenv("BEE_DATABASE_URL", fleet.database_url)
        monkeypatch.setenv("BEE_REDIS_URL", fleet.redis_url)
        monkeypatch.setenv("BEE_CONFIG", str(tmp_path / "bee.toml"))
        (tmp_path / "bee.toml").touch()
        return Agency(fleet, tmp_path, capfd)

    return make


@pytest.fixture
def agency(fleet, agency_of):
    logged = len(fleet.logs())
    yield agency_of(fleet)
    miscounted = fleet.database.run(health.miscounted_jobs, 5)
    fleet.sql("DELETE FROM sites"), fleet.sql("DELETE FROM schedules")
    assert not miscounted
    assert "unexpected error" not in fleet.logs()[logged:]


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack.enter_context
