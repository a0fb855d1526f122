"""Every change that Bee makes to the insides of Celery, kombu and Flower, with its reason.

tests/tasks/test_patches.py fails when the code under one of them changes. pyproject.toml allows
only the versions that were tested.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from importlib import import_module
from typing import Any

import redis
import structlog
from celery import bootsteps, signals
from celery.beat import Scheduler
from celery.worker.request import Request
from celery.worker.state import maybe_shutdown
from kombu.transport import virtual

from bee.embedded.login import FLOWER_PATH, SESSION_SECONDS, Login
from bee.scheduler.store import RedisStore, is_full
from bee.tasks.application import app, settings

_HAND_BACK_AFTER = 0.5
# Left alone, Flower listens on every interface and keeps 100,000 tasks, about 300 MB.
_FLOWER_DEFAULTS = {
    "FLOWER_ADDRESS": "127.0.0.1",
    "FLOWER_MAX_TASKS": "5000",
    "FLOWER_TASKS_COLUMNS": "name,state,args,result,received,runtime",
    "FLOWER_URL_PREFIX": FLOWER_PATH.strip("/"),
}
_log = structlog.get_logger(__name__)


class SurviveLostConnection(bootsteps.StartStopStep):
    """Celery 5.7 closes a lost connection after discarding its address.

    Kombu then tries to put unacknowledged messages back through it, and a task that starts late
    acknowledges through it. Either error would end the worker. Leases make up for those messages.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        self._channel = channel = consumer.task_consumer.channel
        channel.do_restore = False
        for name in ("basic_ack", "basic_reject"):
            setattr(channel, name, partial(_if_connected, channel, getattr(channel, name)))
        signals.worker_shutting_down.connect(self._restore)

    def _restore(self, **_: object) -> None:
        self._channel.do_restore = True


def _if_connected(channel: Any, settle: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    if channel.connection and channel.connection.client:
        settle(*args, **kwargs)


class ConsumeWhileFull(bootsteps.StartStopStep):
    """A full Redis gives a message out, and then refuses kombu's note of it.

    The message, which may be a job, would be lost with that error. So it is noted in memory alone.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, consumer: Any) -> None:
        qos, in_memory = consumer.task_consumer.channel.qos, virtual.QoS
        for name in ("append", "ack", "restore_visible"):
            fallback = partial(getattr(in_memory, name), qos)
            setattr(qos, name, partial(_unless_full, getattr(qos, name), fallback))

    def stop(self, consumer: Any) -> None:
        """Celery would connect again five times a second, and leak the connections of each try."""
        with closing(RedisStore(settings.redis_url or "")) as store:
            while consumer.blueprint.human_state() == "running" and _is_full(store):
                maybe_shutdown()
                time.sleep(0.5)


def _is_full(store: RedisStore) -> bool:
    try:
        store.require_room()
    except redis.RedisError as error:
        return is_full(error)
    return False


def _unless_full(
    usual: Callable[..., None], fallback: Callable[..., None], *args: Any, **kwargs: Any
) -> None:
    try:
        usual(*args, **kwargs)
    except redis.ResponseError as error:
        if not is_full(error):
            raise
        fallback(*args, **kwargs)


class ForgetTurns(bootsteps.StartStopStep):
    """Kombu notes each message in Redis until it is acknowledged, for a third of a turn's cost.

    A turn is booked, and its booking lapses if the message is lost. So it is noted in memory alone,
    until a worker that stops puts its messages back.
    """

    requires = (ConsumeWhileFull,)

    def start(self, consumer: Any) -> None:
        qos = consumer.task_consumer.channel.qos
        append, ack, restore = qos.append, qos.ack, qos.restore_unacked

        def append_unless_a_turn(message: Any, tag: str) -> None:
            (partial(virtual.QoS.append, qos) if _is_a_turn(message) else append)(message, tag)

        def ack_unless_a_turn(tag: str) -> None:
            is_a_turn = _is_a_turn(qos._delivered.get(tag))
            (partial(virtual.QoS.ack, qos) if is_a_turn else ack)(tag)

        def restore_turns_too(*args: Any) -> None:
            for tag, message in qos._delivered.copy().items():
                if _is_a_turn(message):
                    append(message, tag)
            restore(*args)

        qos.append, qos.ack = append_unless_a_turn, ack_unless_a_turn
        qos.restore_unacked = restore_turns_too


def _is_a_turn(message: Any) -> bool:
    return bool(message and message.headers.get("task") == "bee.turn")


class HandBackForeignTasks(bootsteps.Step):
    """`discovery` is a public name, and another app may use it too. Celery would drop its tasks."""

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        drop = consumer.on_unknown_task
        warned: set[str] = set()

        def on_unknown_task(body: object, message: Any, error: KeyError) -> None:
            name = str(error.args[0])
            if name.startswith("bee."):
                drop(body, message, error)
                return
            if name not in warned:
                warned.add(name)
                _log.warning("another app uses one of Bee's queues", task=name)
            # Not at once, or it would go round and round while its own workers are away.
            consumer.timer.call_after(_HAND_BACK_AFTER, message.requeue)

        consumer.on_unknown_task = on_unknown_task


class DiscreetRequest(Request):
    """Celery puts a task's keywords in events, and so in Flower. These may hold credentials."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._argsrepr = self._kwargsrepr = "(hidden)"

    def info(self, safe: bool = False) -> Any:
        return super().info(safe=True)


class PunctualScheduler(Scheduler):
    def adjust(self, n: Any, drift: float = 0) -> Any:
        """Beat wakes 10 ms early and spins until the entry is due: 1% of a core, each second."""
        return n


def _patch_flower() -> None:
    """Put Flower behind the dashboard's login, and serve it both at / and under its prefix."""
    os.environ.update(_FLOWER_DEFAULTS | os.environ)
    web, flower = import_module("tornado.web"), import_module("flower.app").Flower
    handler = import_module("flower.views").BaseHandler
    metrics = import_module("flower.views.monitor").Metrics
    start, get_oauth_user = flower.start_http_server, handler.get_current_user
    logins: list[Login] = []

    def start_with_a_login(self: Any) -> Any:
        """Flower's own --basic_auth and --auth come first."""
        options = self.options
        logins.extend(map(Login, options.basic_auth or ()))
        if not (logins or options.auth):
            logins.append(Login.of(settings))
            options.basic_auth = [logins[0].text]
        port = start(self)
        if port and logins and logins[0].token:
            link = logins[0].link(options.address or "127.0.0.1", port, _prefix(self))
            _log.warning(f"Flower: {link}")
        return port

    def find_with_or_without_prefix(self: Any, request: Any, **more: Any) -> Any:
        if not f"{request.path}/".startswith(f"{_prefix(self)}/"):
            request.path = _prefix(self) + request.path
        return web.Application.find_handler(self, request, **more)

    def sign_in_by_link(self: Any) -> None:
        """Flower's scripts also need the prefix in the browser's address."""
        request, token = self.request, self.get_query_argument("token", "")
        if login := next((one for one in logins if one.is_token(token)), None):
            is_https = _header(self, "X-Forwarded-Proto") == "https"
            rules = {"httponly": True, "samesite": "Lax", "secure": is_https}
            self.set_cookie(*login.cookie, max_age=SESSION_SECONDS, **rules)
            self.redirect(f"{_prefix(self.application)}/")
        elif not request.uri.startswith(request.path) and "text/html" in _header(self, "Accept"):
            self.redirect(_prefix(self.application) + request.uri)

    def get_current_user(self: Any) -> Any:
        """Flower's own check knows no cookie, and crashes on a letter that is not ASCII."""
        if self.application.options.auth:
            return get_oauth_user(self)
        cookies = {name: morsel.value for name, morsel in self.request.cookies.items()}
        if not any(login.admits(_header(self, "Authorization"), cookies) for login in logins):
            raise web.HTTPError(401)
        return True

    flower.start_http_server, flower.find_handler = start_with_a_login, find_with_or_without_prefix
    handler.prepare, handler.get_current_user = sign_in_by_link, get_current_user
    metrics.get = web.authenticated(metrics.get)  # Flower leaves them open, whatever its login.


def _prefix(flower: Any) -> str:
    return f"/{(flower.options.url_prefix or '').strip('/')}".rstrip("/")


def _header(handler: Any, name: str) -> str:
    return str(handler.request.headers.get(name, ""))


for _step in (SurviveLostConnection, ConsumeWhileFull, ForgetTurns, HandBackForeignTasks):
    app.steps["consumer"].add(_step)
if "flower" in sys.modules:
    _patch_flower()
