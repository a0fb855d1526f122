"""Which workers are alive, and what each can do."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import TypeAdapter

from bee.scheduler.store import RedisStore
from bee.tiers import Engine


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerInfo:
    id: str
    group: str
    """Workers of one group count as one in the ceiling."""
    capacity: int
    limits: dict[Engine, int]
    """The engines that it serves, and the most consumers of each."""
    memory_use: float
    connections_in_use: int
    connection_budget: int

    def encode(self) -> str:
        return _INFO.dump_json(self).decode()


_INFO = TypeAdapter(WorkerInfo)


def live_workers(store: RedisStore) -> list[WorkerInfo]:
    return [_INFO.validate_json(info) for info in store.run("live_workers")]


def leave(store: RedisStore, worker_id: str) -> None:
    store.redis.pipeline().zrem("bee:workers", worker_id).hdel("bee:worker", worker_id).execute()


def engines_served(workers: Iterable[WorkerInfo]) -> set[Engine]:
    return {engine for worker in workers for engine in worker.limits}


def capacity(workers: Iterable[WorkerInfo]) -> int:
    return sum({worker.group: worker.capacity for worker in workers}.values())


def engine_limit(workers: Iterable[WorkerInfo], engine: Engine) -> int:
    return sum({w.group: w.limits[engine] for w in workers if engine in w.limits}.values())


def note_beat(store: RedisStore, seconds: int) -> None:
    store.redis.set("bee:beat", 1, ex=seconds)


def is_beat_alive(store: RedisStore) -> bool:
    return bool(store.redis.exists("bee:beat"))
