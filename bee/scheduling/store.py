"""The connection to Redis, and Bee's Lua scripts."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha1
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from bee.errors import InvalidInput, Unavailable

_LIBRARIES = ("keys", "lanes", "line", "tickets", "consumers")
_STANDALONE = {"forget_raises", "hold", "lead", "recognise", "roster", "take_tokens"}


class Store:
    def __init__(self, url: str, connections: int = 4) -> None:
        try:
            parts = urlsplit(url)
            self.place = f"{parts.hostname}:{parts.port or 6379}" if parts.hostname else parts.path
            pool = redis.BlockingConnectionPool.from_url(
                url,
                max_connections=connections,
                timeout=10,
                socket_timeout=5,
                socket_connect_timeout=3,
                decode_responses=True,
                protocol=2,
                # A script that timed out may have run. Callers decide what is safe to repeat.
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise InvalidInput("BEE_REDIS_URL is not valid: write redis://HOST:PORT/0.") from None
        self.redis: Any = redis.Redis(connection_pool=pool)

    def run(self, name: str, *arguments: str | bytes | float) -> Any:
        source, digest = _script(name)
        try:
            return self.redis.execute_command("EVALSHA", digest, 0, *arguments)
        except redis.exceptions.NoScriptError:
            # Scripts do not survive a restart, so every restart is noticed here first.
            self.recognise_server()
            return self.redis.eval(source, 0, *arguments)

    def recognise_server(self) -> None:
        self.redis.eval(_script("recognise")[0], 0, self.redis.info("server")["run_id"])

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except redis.RedisError as error:
            cause = getattr(error.__context__, "strerror", None) or str(error).rstrip(".")
            raise Unavailable(
                f"Cannot use Redis at {self.place} ({cause}): "
                "check that it is running and that BEE_REDIS_URL is right."
            ) from error

    def close(self) -> None:
        self.redis.connection_pool.disconnect()


@cache
def _script(name: str) -> tuple[str, str]:
    parts = ("keys", name) if name in _STANDALONE else (*_LIBRARIES, name)
    folder = Path(__file__).parent / "lua"
    source = "\n".join((folder / f"{part}.lua").read_text() for part in parts)
    return source, sha1(source.encode(), usedforsecurity=False).hexdigest()
