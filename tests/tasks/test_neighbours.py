"""A Redis that Bee shares with another Celery app, by the URLs and users that people have."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis
import trustme
from celery import Celery

from bee.jobs.frontier import Frontier
from bee.scheduler.store import RedisStore
from tests.support.fleet import Fleet
from tests.support.servers import Redis
from tests.support.site import free_port
from tests.support.waiting import eventually

CELERY = str(Path(sys.executable).with_name("celery"))
THEIR_APP = """
from celery import Celery
app = Celery("theirs", broker={url!r})

@app.task(name="theirs.note")
def note(word):
    with open("notes", "a") as notes:
        print(word, file=notes)
"""


@contextmanager
def their_worker(fleet):
    (fleet.folder / "theirs.py").write_text(THEIR_APP.format(url=fleet.redis_url))
    (fleet.folder / "notes").touch()
    command = [CELERY, "-A", "theirs", "worker", "-P", "solo", "-n", "theirs@here"]
    command += ["-Q", "celery,maintenance,discovery", "--without-mingle"]
    with subprocess.Popen(command, cwd=fleet.folder, env=fleet.env) as worker:
        try:
            yield lambda: (fleet.folder / "notes").read_text().split()
        finally:
            worker.kill()


def theirs(fleet):
    return Celery("theirs", broker=fleet.redis_url, set_as_current=False)


@pytest.mark.long
def test_another_apps_countdown_is_not_redelivered(own_fleet):
    fleet = own_fleet()
    with their_worker(fleet):
        theirs(fleet).send_task("theirs.note", ["later"], countdown=600)
        [tag] = eventually(lambda: fleet.redis.zrange("unacked_index", 0, -1), 60)
    # Older than Bee's time-out, and far younger than their own hour.
    fleet.redis.zincrby("unacked_index", -175, tag)
    fleet.redis.delete("unacked_mutex")
    # One of Bee's own shows when its worker has searched for overdue messages.
    fleet.redis.zadd("bee:unacked_index", {"overdue": 1})

    fleet.start_worker()
    eventually(lambda: fleet.redis.exists("unacked_index", "bee:unacked_index") < 2, 60)

    assert fleet.redis.hkeys("unacked") == [tag]
    assert fleet.redis.llen("celery") == 0


@pytest.mark.long
def test_another_apps_tasks_on_queues_of_the_same_names_run_once(own_fleet):
    fleet = own_fleet()
    worker = fleet.start_worker()
    for queue in ("celery", "maintenance", "discovery"):
        theirs(fleet).send_task("theirs.note", [queue], queue=queue)
    eventually(lambda: "another app uses one of Bee's queues" in worker.logs())
    assert fleet.redis.llen("maintenance") == 1

    with their_worker(fleet) as notes:
        eventually(lambda: len(notes()) == 3, 60)
        assert sorted(notes()) == ["celery", "discovery", "maintenance"]

        def answers(app):
            command = [CELERY, "-A", app, "inspect", "ping", "--timeout", "2"]
            options = {"cwd": fleet.folder, "env": fleet.env, "text": True}
            return subprocess.run(command, capture_output=True, **options).stdout

        assert "theirs@" not in eventually(lambda: answers("bee.tasks"), 60)
        assert "bee-" not in eventually(lambda: answers("theirs"), 60)


def warms(database_url, url, site):
    """By a worker's own Celery connection and the command's plain one, on the same database."""
    site.add_pages(1)
    with Fleet(database_url, "redis://127.0.0.1:1", BEE_REDIS_URL=url) as fleet:
        fleet.start_worker(), fleet.start_beat()
        run = fleet.run("warm", site.url)
        assert run.returncode == 0, run.stderr + fleet.logs()
        eventually(lambda: fleet.run("doctor").returncode == 0, 60)


@pytest.mark.long
def test_options_in_the_url_reach_both_clients(database_url, site):
    with Redis("--requirepass", "p@ss/word") as server:
        url = f"redis://:p%40ss%2Fword@127.0.0.1:{server.port}"
        warms(database_url, f"{url}?db=1&health_check_interval=30&socket_timeout=1", site)
        assert list(redis.Redis.from_url(url).info("keyspace")) == ["db1"]


@pytest.mark.parametrize("option", ["ssl_cert_reqs=CERT_NONE", "ssl_ca_certs={ca}"])
@pytest.mark.long
def test_tls_in_celerys_spelling_and_in_that_of_redis(database_url, site, tmp_path, option):
    authority, port = trustme.CA(), free_port()
    pem, ca = tmp_path / "server.pem", tmp_path / "ca.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    files = ("--tls-cert-file", str(pem), "--tls-key-file", str(pem))
    with Redis("--tls-port", str(port), *files, "--tls-auth-clients", "no"):
        url = f"rediss://127.0.0.1:{port}/0"
        warms(database_url, f"{url}?{option.format(ca=ca)}", site)
        with Fleet(database_url, url) as unverified:
            assert "certificate verify failed" in unverified.run("status").stderr


@pytest.mark.long
def test_a_user_without_info_is_enough_and_one_without_channels_is_told(database_url, site):
    with Redis() as server:
        admin, url = server.client(), f"redis://warmer:secret@127.0.0.1:{server.port}"
        admin.execute_command("ACL SETUSER warmer on >secret ~* resetchannels +@all -info")
        with Fleet(database_url, url) as fleet:
            worker = fleet.start_worker(wait=False)
            assert worker.wait() == 3
            admin.execute_command(worker.logs().splitlines()[-1].split("`")[1])
        with pytest.raises(redis.exceptions.NoPermissionError):
            redis.Redis.from_url(url).info()
        warms(database_url, url, site)


@pytest.mark.parametrize("db", [0, 1])
@pytest.mark.long
def test_cluster_mode_is_named(database_url, db):
    with Redis("--cluster-enabled", "yes", "--cluster-port", str(free_port())) as server:
        server.client().execute_command("CLUSTER ADDSLOTS", *range(16384))
        eventually(lambda: "ok" in server.client().execute_command("CLUSTER INFO")["cluster_state"])
        with Fleet(database_url, f"redis://127.0.0.1:{server.port}/{db}") as fleet:
            for command in (["warm", "127.0.0.1:1"], ["doctor"], ["worker"]):
                run = fleet.run(*command)
                assert run.returncode == 3
                assert "runs in cluster mode" in run.stdout + run.stderr
                assert "Traceback" not in run.stderr


@pytest.mark.parametrize("rule", ["+info", "-info"])
def test_a_restart_from_a_snapshot_is_noticed(rule):
    with Redis("--user", "default", "on", "nopass", "~*", "&*", "+@all", rule) as server:
        frontier = Frontier(RedisStore(server.url))
        frontier.start_epoch(epoch := frontier.begin_rebuild())
        frontier.store.run("live_workers")
        assert frontier.epoch() == epoch
        server.client().save()
        server.restart()
        frontier = Frontier(RedisStore(server.url))
        assert frontier.epoch() == epoch
        frontier.store.run("live_workers")
        assert frontier.epoch() is None
