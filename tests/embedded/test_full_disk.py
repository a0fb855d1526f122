"""A full disk is named by whatever meets it."""

import json
import re
import subprocess
from contextlib import suppress

import pytest

from tests.release.installation import Installation
from tests.support.waiting import eventually


@pytest.fixture
def small_disk(open_folder):
    mount = ["mount", "-t", "tmpfs", "-o", "size=200m,mode=755", "tmpfs", open_folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("Mounting a small disk takes root.")
    yield open_folder
    subprocess.run(["umount", "--lazy", open_folder], check=True)


def fill(file):
    with suppress(OSError), file.open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**16))


@pytest.mark.long
def test_why_doctor_and_a_start_name_it_and_the_job_goes_on_afterwards(small_disk, site, tmp_path):
    for path in site.add_pages(200):
        site.serve(path, headers={"X-Cache": "HIT"})
    bee, filler = Installation(tmp_path, home=small_disk / "home"), small_disk / "filler"

    def says_so(*command):
        fill(filler)
        run = bee.run(*command)
        return run if "is full" in run.stdout + run.stderr else None

    try:
        job = bee.json("warm", site.url, "--keep", "--ttl", 4, "--cooldown", 0)["jobs"][0]["id"]
        eventually(lambda: says_so("why", job), 60)
        doctor = says_so("doctor")
        assert doctor.returncode == 3
        # PostgreSQL stops if its log finds no room, and then there is nothing to examine.
        assert re.search(r"PROBLEM +disk", doctor.stdout) or "cannot start" in doctor.stderr
        bee.text("down")
        assert says_so("status").returncode == 3
        assert "is full" in json.loads(says_so("doctor", "--json").stdout)["error"]
        filler.unlink()
        eventually(lambda: bee.json("status", job)["jobs"][0]["warm_percent"] == 100, 60)
    finally:
        filler.unlink(missing_ok=True)
        bee.run("down")
