import subprocess
import sys
from types import SimpleNamespace

import pytest
from kombu import Connection

from bee.tasks.patches import ForgetTurns, SurviveLostConnection

# The code that each patch replaces or relies on, with a checksum of its source.
PATCHED = {
    "SurviveLostConnection": {
        "kombu.connection:Connection.collect": "26922437",
        "kombu.transport.virtual:Channel.basic_ack": "5d0d4a18",
        "kombu.transport.virtual:Channel.basic_reject": "1bb5cc66",
        "kombu.transport.virtual:QoS.restore_unacked_once": "754713a7",
    },
    "ConsumeWhileFull": {
        "kombu.transport.redis:QoS.append": "3c642b20",
        "kombu.transport.redis:QoS.ack": "7ee404a9",
        "kombu.transport.redis:QoS.restore_visible": "eafcd2ec",
        "celery.worker.consumer.consumer:Consumer.start": "1abc1e1f",
    },
    "ForgetTurns": {
        "kombu.transport.redis:QoS.restore_unacked": "c0a909b5",
        "kombu.transport.virtual:QoS.append": "6e992cc1",
        "kombu.transport.virtual:QoS.ack": "653b5ce7",
    },
    "HandBackForeignTasks": {
        "celery.worker.consumer.consumer:Consumer.on_unknown_task": "a524f523",
        "celery.worker.consumer.consumer:Consumer.create_task_handler": "979f6426",
    },
    "DiscreetRequest": {"celery.worker.request:Request.info": "c01e869c"},
    "PunctualScheduler": {"celery.beat:Scheduler.adjust": "91c24ed6"},
    "Flower": {
        "flower.app:Flower.start_http_server": "2fecae63",
        "flower.views:BaseHandler": "fe607665",
        "flower.api:BaseApiHandler.prepare": "23e27e49",
        "flower.views.monitor:Metrics": "4431db57",
    },
}
# In a process of its own, as importing Bee's app applies the patches.
CHECKSUMS = """
import inspect, pkgutil, sys, zlib
for name in sys.argv[1:]:
    print(f"{zlib.crc32(inspect.getsource(pkgutil.resolve_name(name)).encode()):08x}")
"""


@pytest.mark.parametrize("patch", PATCHED)
def test_the_code_under_a_patch_is_as_it_was_tested(patch):
    """If not, read the library's change. Then delete or adapt the patch, and renew the checksum."""
    names = PATCHED[patch]
    found = subprocess.check_output([sys.executable, "-c", CHECKSUMS, *names], text=True)
    assert dict(zip(names, found.split(), strict=True)) == names


@pytest.mark.parametrize("settle", ["ack", "reject"])
def test_a_message_of_a_lost_connection_is_settled_without_an_error(redis_url, settle):
    connection = Connection(redis_url)
    queue = connection.SimpleQueue("late")
    SurviveLostConnection(None).start(SimpleNamespace(task_consumer=queue.consumer))
    queue.put("early")
    queue.put("late")
    early, late = queue.get_nowait(), queue.get_nowait()
    getattr(early, settle)()
    assert queue.channel.client.hkeys("unacked") == [late.delivery_tag.encode()]

    connection.collect()  # As Celery does before it connects again.
    getattr(late, settle)()
    assert late.acknowledged


def test_a_turn_is_not_noted_in_redis_and_yet_is_put_back_by_a_worker_that_stops(redis_url):
    with Connection(redis_url) as connection:
        queue = connection.SimpleQueue("turns")
        ForgetTurns(None).start(SimpleNamespace(task_consumer=queue.consumer))
        for task in ("bee.turn", "bee.turn", "bee.submit_job"):
            queue.put("", headers={"task": task})
        done, _waiting, job = (queue.get_nowait() for _ in range(3))
        done.ack()
        assert queue.channel.client.hkeys("unacked") == [job.delivery_tag.encode()]

        queue.channel.qos.restore_unacked_once()
        assert queue.qsize() == 2
