from types import SimpleNamespace

import pytest
from kombu import Connection

from bee.tasks.lost_connection import SurviveLostConnection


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
