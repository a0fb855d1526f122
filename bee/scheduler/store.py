"""The connection to Redis, and Bee's Lua scripts."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha1
from itertools import islice
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from bee.errors import Unavailable, Unusable
from bee.redis_url import RedisUrl
from bee.scheduler.queues import DISCOVERY

Argument = str | bytes | float

_LIBRARIES = ("keys", "pace", "lanes", "health", "ready_queue", "sharing", "leases", "consumers")
_STANDALONE = {
    "begin_rebuild",
    "discard",
    "end_rebuild",
    "forget_priorities",
    "preempt",
    "lead",
    "live_workers",
    "recognise",
    "swap",
    "take_back",
    "take_tokens",
}
_KEY_FORMAT = "5"
"""Raise it when a key changes its name or shape. The frontier is then built afresh."""
_LASTING = ("bee:server", "bee:unacked", "bee:metrics", "bee:bucket:")
_OLDEST = (6, 2)
_ACL_RULES = "~* &* +@all -@dangerous"


class RedisStore:
    def __init__(self, url: str, connections: int = 4) -> None:
        parsed = RedisUrl.parse(url)
        self.place = parsed.place
        self._user = parsed.username or "default"
        pool = redis.BlockingConnectionPool.from_url(
            parsed.for_redis(),
            max_connections=connections,
            timeout=10,
            socket_timeout=5,
            socket_connect_timeout=3,
            decode_responses=True,
            protocol=2,
            # A script that timed out may have run. Callers decide what is safe to repeat.
            retry=Retry(NoBackoff(), 0),
            **parsed.options,
            **parsed.tls_options,
        )
        self.redis: Any = redis.Redis(connection_pool=pool)

    def run(self, name: str, /, *listed: Argument, **named: Argument | None) -> Any:
        """Run a script, which takes either a list of arguments or named ones."""
        try:
            return self._evaluate(*_script(name), *(listed or _pairs(named)))
        except redis.ResponseError as error:
            if is_full(error):
                raise redis.OutOfMemoryError(str(error)) from error
            raise

    def require_room(self) -> None:
        """At maxmemory Redis refuses this as it does any write, though it would store nothing."""
        self.redis.set("bee:never_set", "", xx=True)

    def _evaluate(self, source: str, digest: str, *arguments: Argument) -> Any:
        try:
            return self.redis.evalsha(digest, 0, *arguments)
        except redis.exceptions.NoScriptError:
            # Scripts do not survive a restart, so every restart is noticed here first.
            self.recognise_server()
            return self.redis.eval(source, 0, *arguments)

    def recognise_server(self) -> None:
        """A run of the server is known by its id. Where INFO is forbidden, by a script."""
        known, run_id = str(self.redis.get("bee:server") or ""), ""
        key_format, digest, known_id = f"{known}  ".split(" ")[:3]
        with suppress(redis.ResponseError):
            run_id = self.redis.info("server")["run_id"]
        if known and key_format != _KEY_FORMAT:
            keys = (k for k in self.redis.scan_iter("bee:*", 5000) if not k.startswith(_LASTING))
            while batch := list(islice(keys, 500)):
                self.redis.eval(_script("discard")[0], 0, known, *batch)
        elif run_id and known_id:
            if run_id == known_id:
                return
        elif known and self.redis.script_exists(digest)[0]:
            return
        digest = self.redis.script_load(f"return '{secrets.token_hex(8)}'")
        named = {"dead": known, "marker": f"{_KEY_FORMAT} {digest} {run_id}"}
        self.redis.eval(_script("recognise")[0], 0, *_pairs(named))

    def require_fit(self) -> str:
        """Return its version, or raise if Bee and Celery could not work with this server."""
        greeting = self._greeting()
        version = greeting.get("version", "5")
        if greeting.get("mode", "standalone") != "standalone":
            raise Unusable(
                f"Redis at {self.place} runs in {greeting['mode']} mode, which Bee cannot use: "
                "point BEE_REDIS_URL at a standalone server."
            )
        if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST:
            raise Unusable(f"Redis at {self.place} is too old: upgrade to Redis 6.2 or later.")
        # Celery's keys and channels are not under `bee:`, and it fails obscurely without them.
        self.redis.llen(DISCOVERY)
        self.redis.publish("/bee.probe", "")
        self.require_room()
        return version

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except redis.exceptions.NoPermissionError as error:
            raise Unusable(
                f"Redis at {self.place} refuses Bee's user ({error}): "
                f"have an administrator run `ACL SETUSER {self._user} {_ACL_RULES}`."
            ) from error
        except redis.RedisError as error:
            if is_full(error):
                raise Unavailable(
                    f"Redis at {self.place} has reached its maxmemory, and stores nothing: "
                    "raise maxmemory, or delete keys that other programs keep there."
                ) from error
            if isinstance(error, redis.ResponseError | redis.exceptions.ClusterError):
                with suppress(redis.RedisError):
                    self.require_fit()
            cause = getattr(error.__context__, "strerror", None) or str(error).rstrip(".")
            raise Unavailable(
                f"Cannot use Redis at {self.place} ({cause}): "
                "check that it is running and that BEE_REDIS_URL is right."
            ) from error

    def _greeting(self) -> dict[str, str]:
        """Every user may say HELLO."""
        try:
            reply = self.redis.execute_command("HELLO")
        except redis.ResponseError as error:
            if "cluster mode" in str(error):  # It refused to select a database.
                return {"mode": "cluster"}
            if str(error).startswith(("unknown command", "wrong number")):
                return {}
            raise
        return dict(zip(reply[::2], reply[1::2], strict=True))

    def close(self) -> None:
        self.redis.connection_pool.disconnect()


def is_full(error: redis.RedisError) -> bool:
    """An aborted MULTI, and a script on Redis 6.2, wrap the refusal in an error of their own."""
    return "command not allowed when used memory" in str(error)


def _pairs(named: Mapping[str, Argument | None]) -> list[Argument]:
    return [part for name, value in named.items() if value is not None for part in (name, value)]


@cache
def _script(name: str) -> tuple[str, str]:
    parts = ("keys", name) if name in _STANDALONE else (*_LIBRARIES, name)
    folder = Path(__file__).parent / "lua"
    *libraries, own = ((folder / f"{part}.lua").read_text() for part in parts)
    source = "\n".join([*libraries, "return run(function()", own, "end)"])
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()
