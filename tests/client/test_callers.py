"""What a calling program relies on: asyncio, types, the fake, and a bounded wait."""

import asyncio
import inspect
import socket
import threading
import time
from typing import get_args

import pytest
from celery.exceptions import Retry

from bee import Bee, Engine, InvalidInput, Job, Tier, Unavailable, WaitTimeout, WarmOptions
from bee.contrib.celery import warm
from bee.db.database import Database
from bee.jobs.options import Options
from bee.testing import FakeBee, FakeJob
from tests.support.site import Reply
from tests.support.waiting import eventually


def test_the_loop_runs_while_a_job_is_awaited_and_a_wait_can_be_cancelled(bee, site):
    may_answer = threading.Event()
    site.serve_with("/held", lambda _: may_answer.wait(60) and Reply())

    async def main():
        job = await bee.warm_async(page=f"{site.url}/held", verify=False)
        cancelled, kept = (asyncio.create_task(job.wait_async(60)) for _ in range(2))
        while not site.page_requests:
            await asyncio.sleep(0.05)
        cancelled.cancel()
        with pytest.raises(asyncio.CancelledError):
            await cancelled
        with pytest.raises(TimeoutError):
            await job.wait_async(0)
        may_answer.set()
        return await kept

    assert asyncio.run(main()).status == "completed"


def test_a_frozen_database_holds_no_wait_loop_or_slot(database_url, redis_url, monkeypatch):
    monkeypatch.setenv("BEE_SUBMIT_SECONDS", "0.2")
    bee, thawed = Bee(database_url, redis_url), threading.Event()
    monkeypatch.setattr(Database, "run", lambda *_: thawed.wait(20))
    monkeypatch.setattr("bee.contrib.celery._client", lambda _: bee)
    monkeypatch.setattr(warm, "retry", lambda **how: Retry(how["kwargs"]["_job"]))
    job, started = Job(bee, "0123"), time.monotonic()
    warm.push_request(called_directly=False)
    try:
        with pytest.raises(WaitTimeout, match="no answer"):
            job.wait(0)
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(job.wait_async(), 0.1))
        with pytest.raises(Retry, match="0123"):
            warm.run(_job="0123")
        assert time.monotonic() - started < 20
    finally:
        warm.pop_request()
        thawed.set()


def test_the_typed_options_are_the_options():
    assert WarmOptions.__annotations__.keys() == Options.model_fields.keys()
    for name, choices in (("tier", Tier), ("engine", Engine)):
        assert get_args(get_args(WarmOptions.__annotations__[name])[1]) == tuple(choices)


@pytest.mark.parametrize(("fake", "real"), [(FakeBee, Bee), (FakeJob, Job)])
def test_the_fakes_methods_have_the_real_signatures(fake, real):
    def shape(method):
        text = str(inspect.signature(method)).replace("bee.testing.Fake", "bee.client.job.")
        return text, inspect.iscoroutinefunction(method)

    own = {"set_outcome", "__init__"} if fake is FakeJob else {"set_outcome"}
    names = [name for name, member in vars(fake).items() if inspect.isfunction(member)]
    for name in [name for name in names if name[0] != "_" or name[1] == "_"]:
        assert name in own or shape(getattr(fake, name)) == shape(getattr(real, name))


def test_the_fake_checks_records_and_ends_as_it_is_told():
    fake = FakeBee()
    assert fake.warm("example.com", tier="high").wait().status == "completed"
    with pytest.raises(InvalidInput, match="use tier"):
        fake.warm("example.com", teir="high")
    assert [(job.target, job.options) for job in fake.submitted] == [
        ("example.com", {"tier": "high"})
    ]
    fake.set_outcome(warm=9, failed=1)
    summary = fake.warm("example.com", min_warm=95).wait()
    assert (summary.warm_percent, summary.gate_passed) == (90, False)
    fake.set_outcome(raises=Unavailable("down"))
    with pytest.raises(Unavailable):
        asyncio.run(fake.warm_async("example.com"))


def test_a_database_that_gives_no_answer_fails_a_submission(redis_url, monkeypatch):
    monkeypatch.setenv("BEE_SUBMIT_SECONDS", "0.5")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://bee@127.0.0.1:{silent.getsockname()[1]}/bee"
        with pytest.raises(Unavailable, match=r"no answer within 0\.5 s.*BEE_SUBMIT_SECONDS"):
            Bee(url, redis_url).warm("example.test")


def test_a_busy_pool_or_a_silent_redis_does_not_fail_one(database_url, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        bee = Bee(database_url, f"redis://127.0.0.1:{silent.getsockname()[1]}")
        slow = threading.Thread(
            target=bee._session.run, args=[lambda c: c.exec_driver_sql("SELECT pg_sleep(3)")]
        )
        slow.start()
        eventually(lambda: bee._session.servers.unchecked().database.in_use)
        assert bee.warm("example.test").id == bee.jobs()[0].id
        slow.join()
        bee.close()
    assert "gives no answer. The job is stored" in caplog.text
