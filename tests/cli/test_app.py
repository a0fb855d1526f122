import json
import subprocess

import pytest

from bee.jobs.options import Options
from bee.version import VERSION
from tests.support.fleet import BEE, environment
from tests.support.site import free_port


def run(*arguments, **settings):
    env = environment(embedded="never", **settings)
    return subprocess.run([BEE, *arguments], capture_output=True, text=True, env=env)


def test_the_version_is_printed():
    assert run("--version").stdout == f"bee {VERSION}\n"


def imported_by(result):
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    result = run("--help", PYTHONPROFILEIMPORTTIME=1)
    imported = imported_by(result)
    assert result.returncode == 0
    assert "typer" in imported
    assert not imported & {"pydantic", "sqlalchemy", "redis", "rich", "celery"}


def test_warm_imports_nothing_that_only_workers_or_other_commands_need(database_url, redis_url):
    urls = {"database_url": database_url, "redis_url": redis_url}
    result = run("warm", "127.0.0.1", "--detach", PYTHONPROFILEIMPORTTIME=1, **urls)
    imported = imported_by(result)
    assert result.returncode == 0
    assert "bee.jobs.submission" in imported
    assert not imported & {"celery", "jinja2", "pycurl", "rich", "structlog"}
    assert not imported & {"bee.sites.site_rows", "bee.leader", "bee.sites.site_file"}


def test_warm_offers_every_option_of_the_python_api():
    offered = run("warm", "--help").stdout.split()
    assert [
        name for name in Options.model_fields if f"--{name.replace('_', '-')}" not in offered
    ] == []


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["wram"], "'warm'"),
        (["warm"], "Name something to warm"),
        (["warm", "127.0.0.1", "--teir", "low"], "--tier"),
        (["warm", "127.0.0.1", "--tier", "top"], "'ultra'"),
        (["warm", "127.0.0.1", "--cooldown", "5m"], "--cooldown"),
        (["report", "abc", "--slow", "--broken"], "only one"),
        (["status"], "BEE_DATABASE_URL"),
    ],
)
def test_bad_usage_gets_one_line_and_status_2(arguments, named):
    result = run(*arguments)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (2, "")
    assert named in line


def test_a_server_out_of_reach_is_status_3_with_json_and_without_its_password():
    port = free_port()
    result = run(
        *("status", "--json"),
        database_url=f"postgresql://bee:hunter2@127.0.0.1:{port}/bee",
        redis_url=f"redis://127.0.0.1:{port}",
    )
    assert result.returncode == 3
    assert json.loads(result.stdout) == {"jobs": [], "error": result.stderr.splitlines()[-1]}
    assert f"127.0.0.1:{port}" in result.stderr
    assert "hunter2" not in result.stderr


def test_help_is_in_groups_with_the_everyday_first():
    for arguments, first in (([], "check"), (["warm"], "--min-warm")):
        text = run(*arguments, "--help").stdout
        assert text.partition("Everyday:")[2].split()[0] == first
        assert text.count("Options:") == (not arguments)
