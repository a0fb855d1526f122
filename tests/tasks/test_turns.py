"""What a Celery message serves, on real workers."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from celery import Celery

from bee.scheduler.client import Booking
from bee.worker.turns import Turn
from tests.support.site import Site
from tests.support.waiting import eventually


def turns_taken(fleet):
    with Celery(broker=fleet.redis_url, set_as_current=False) as app:
        app.conf.control_exchange = "bee"
        [stats] = app.control.inspect(timeout=20, limit=1).stats().values()
    return stats["total"].get("bee.turn", 0)


def test_one_message_serves_the_lanes_that_fall_due_while_a_request_is_in_flight(own_fleet):
    fleet = own_fleet()
    fleet.start_worker()
    with Site(latency=0.1) as site:
        site.add_pages(150)
        fleet.client().warm(site.url, concurrency=6, cooldown=0.1, verify=False).wait(120)
    assert turns_taken(fleet) < len(site.page_requests) / 2


def test_a_cooldown_holds_no_thread_of_the_pool(own_fleet):
    fleet = own_fleet()
    fleet.start_worker()
    with Site() as site, Celery(broker=fleet.redis_url, set_as_current=False) as app:
        site.add_pages(150)
        fleet.client().warm(site.url, concurrency=1, cooldown=0.8, verify=False)
        eventually(lambda: site.page_requests)
        app.conf.control_exchange = "bee"
        worker = app.control.inspect(timeout=20, limit=1)

        def waits_as_a_countdown():
            [scheduled], [active] = worker.scheduled().values(), worker.active().values()
            return [one["request"]["name"] for one in scheduled] == ["bee.turn"] and not active

        assert eventually(waits_as_a_countdown)


def test_a_turn_leaves_part_of_a_crowd_to_other_workers():
    sent = threading.Event()

    def consume(booking, must_leave, book):
        if booking.consumer == "first":
            for number in range(24):
                book(Booking("http.medium", str(number), 0))
        sent.wait(20)
        return Counter([("example.test", "job")])

    consumers = SimpleNamespace(take_a_slot=lambda queue: True, consume=consume)
    with ThreadPoolExecutor(25) as threads:
        turn = Turn(consumers, threads, threading.Event(), lambda booking: sent.set())
        turn.take(Booking("http.medium", "first", 0))
    assert turn.sent
    assert turn.requests.total() + len(turn.sent) == 25
