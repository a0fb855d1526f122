"""Record a release's data set and surface: python -m tests.release.record COMMIT

Run it once the version has been raised past that release. A committed set is never edited.
"""

import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import psutil

from tests.release import redis_dump, story
from tests.release.data_set import DataSet
from tests.release.installation import CHECKOUT, Installation, unpack
from tests.release.origin import ADDRESS, open_origin
from tests.release.shown import read_shown
from tests.release.surface.reading import read_surface
from tests.release.surface.samples import OPTIONS, SETTINGS
from tests.support.servers import Postgres, Redis
from tests.support.web import serving

# psql's own commands, comments with versions, and a setting that PostgreSQL 13 lacks.
_NOT_PORTABLE = re.compile(r"^(\\(un)?restrict .*|--( .*)?|SET transaction_timeout.*)\n", re.M)


def main(commit):
    with tempfile.TemporaryDirectory(prefix="bee-") as name, Postgres() as postgres:
        folder = Path(name)
        source = unpack(commit, folder / "source")
        shutil.rmtree(source / "tests")  # Today's code reads the surface.
        release = {"PYTHONPATH": f"{source}:{_neutral_libraries(folder)}"}
        data_set = DataSet(Installation(folder, **release).text("--version").split()[-1])
        data_set.folder.mkdir(parents=True)
        _record_data(data_set, commit, source, postgres, release)
        with Redis() as redis:
            surface = read_surface(folder, postgres.create_database(), redis.url, **release)
        _require_samples_of_everything(surface, source)
        data_set.write("surface", surface)
    _require_nothing_of_this_machine(data_set)


def _record_data(data_set, commit, source, postgres, release):
    url = postgres.create_database()
    settings = {"database_url": url, "allow_networks": f"{ADDRESS[0]}/32", **release}
    with (
        open_origin() as site,
        Redis() as redis,
        Installation(source.parent, redis_url=redis.url, **settings) as bee,
    ):
        bee.text("migrate")
        with serving(bee, "api") as api_url:
            told = story.play(bee, source, site, api_url, redis.client())
            data_set.write("redis", redis_dump.dump(redis.client()))
            data_set.write("shown", read_shown(bee, api_url, told))
    data_set.write("story", {"commit": commit, **told})
    pg_dump = Path(psutil.Process(postgres.pid).cmdline()[0]).with_name("pg_dump")
    command = [pg_dump, "--no-owner", "--no-privileges", "--inserts", url]
    dump = _NOT_PORTABLE.sub("", subprocess.check_output(command, text=True))
    (data_set.folder / "postgresql.sql").write_text(re.sub(r";\n\n+", ";\n\n", dump).lstrip())


def _neutral_libraries(folder):
    """Stack traces hold the libraries' paths, and workers' ids the machine's name."""
    (folder / "sitecustomize.py").write_text("import socket\nsocket.gethostname = lambda: 'host'\n")
    for name in ("stdlib", "purelib"):
        (folder / name).symlink_to(sysconfig.get_path(name))
    return f"{folder}:{folder / 'stdlib'}:{folder / 'purelib'}"


def _require_samples_of_everything(surface, source):
    manual = "".join(page.read_text() for page in source.glob("docs/**/*.md"))
    settings = {name.lower() for name in re.findall(r"\bBEE_([A-Z_]+)", manual)} - {"config"}
    options = set(surface["http"]["POST /v1/jobs"]["body"]["fields"]) - {"target"}
    lacking = settings - set(SETTINGS) | options - set(OPTIONS)
    assert not lacking, f"Add to surface/samples.py: {lacking}"


def _require_nothing_of_this_machine(data_set):
    for file in data_set.folder.iterdir():
        for word in (f"{CHECKOUT}/", sys.prefix, sys.base_prefix, socket.gethostname()):
            assert not re.search(rf"(?<!\w){re.escape(word)}\b", file.read_text()), (file, word)


if __name__ == "__main__":
    main(*sys.argv[1:])
