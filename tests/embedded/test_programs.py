import os

import pytest

from bee.embedded import programs
from bee.embedded.account import Account


@pytest.fixture
def first_on_path(tmp_path, monkeypatch):
    """Makes a program that only states its version."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def make(name, version):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{version}'\n")
        (tmp_path / name).chmod(0o755)
        return tmp_path / name

    return make


@pytest.mark.parametrize(("version", "fit"), [("6.0.16", False), ("6.2.0", True), ("10.0.1", True)])
def test_a_redis_that_is_too_old_is_passed_over(first_on_path, version, fit):
    path = first_on_path("redis-server", f"Redis server v={version} sha=00000000:0")
    assert (programs.find(programs.REDIS, Account.current()) == path) is fit


def test_existing_data_gets_the_major_version_that_made_it(first_on_path):
    path = first_on_path("postgres", "postgres (PostgreSQL) 99.1")
    first_on_path("initdb", "initdb (PostgreSQL) 99.1")
    assert programs.find(programs.postgres(99), Account.current()) == path
    assert programs.find(programs.postgres(98), Account.current()) is None


def test_a_postgres_without_initdb_is_passed_over(first_on_path):
    first_on_path("postgres", "postgres (PostgreSQL) 99.1")
    assert programs.find(programs.postgres(99), Account.current()) is None
