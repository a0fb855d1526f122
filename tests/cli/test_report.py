import csv
import json

import pytest


@pytest.fixture
def job(bee, site):
    site.add_pages(2)
    site.serve("/p/0", headers={"X-Cache": "HIT"})
    site.serve("/p/1", status=404)
    job = bee.warm(site.url, cooldown=0)
    job.wait(timeout=60)
    return job


def test_each_format_has_a_row_for_each_task(fleet, site, job, tmp_path):
    fleet.run("report", job.id, "--format", "csv", "--output", tmp_path / "rows.csv")
    rows = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
    assert {row["url"]: row["cache"] for row in rows} == {
        f"{site.url}/p/0": "already_warm",
        f"{site.url}/p/1": "",
    }
    assert fleet.run("report", job.id).stdout.splitlines().index("") == 3


@pytest.mark.parametrize("only", ["--broken", "--not-warm"])
def test_filters_choose_rows(fleet, job, only):
    lines = fleet.run("report", job.id, "--format", "jsonl", only).stdout.splitlines()
    assert [json.loads(line)["http_status"] for line in lines] == [404]


def test_a_file_that_cannot_be_written_is_named(fleet, job, tmp_path):
    result = fleet.run("report", job.id, "--output", tmp_path / "missing" / "rows")
    assert result.returncode == 2
    assert result.stderr.endswith("missing/rows: No such file or directory.\n")


def test_a_closed_pipe_is_quiet(fleet, job):
    command = fleet.spawn("report", job.id)
    command.stdout.close()
    (line,) = command.stderr.read().splitlines()
    assert line.startswith("Using ")
    assert command.wait() == 0
