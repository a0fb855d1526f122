"""Telling the frontier what PostgreSQL says, and asking it how things stand."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from bee.scheduler.queues import Claim, Stream
from bee.scheduler.store import RedisStore
from bee.scheduler.stream_state import Pace, PaceLimit, StreamState

_CHUNK = 200
"""Streams a script call. Redis serves no lane meanwhile."""
_HOLD_LEASE_MS = 5000
_T = TypeVar("_T")


class Scheduler:
    def __init__(self, store: RedisStore) -> None:
        self.store = store

    def epoch(self) -> str | None:
        """None while the frontier waits to be rebuilt."""
        epoch: str | None = self.store.redis.get("bee:epoch")
        return epoch

    def begin_rebuild(self) -> str | None:
        """Name the next epoch, the same for all who ask. None if one is in force."""
        self.store.recognise_server()
        name: str | None = self.store.run("begin_rebuild", name=secrets.token_hex(4))
        return name

    def start_epoch(self, name: str) -> bool:
        return bool(self.store.run("end_rebuild", name=name))

    def streams(self) -> list[Stream]:
        return [Stream.parse(name) for name in self.store.redis.smembers("bee:streams")]

    def forget(self, streams: Sequence[Stream], rebuild: str | None = None) -> None:
        """Close streams whatever they know, and leave no trace that would keep them closed."""
        order = {"revision": 2**31, "state": "closed", "forget": True}
        self.order([{"stream": str(stream), **order} for stream in streams], rebuild)

    def set_crawl_delay(self, domain: str, seconds: float) -> None:
        self.store.redis.hset(f"bee:domain:{domain}", "delay", seconds * 1000)

    def mark_changed(self, *job_ids: str) -> None:
        """Have the leader read these jobs again at once."""
        self.store.redis.sadd("bee:changed", *job_ids)
        self.wake_leader()

    def wake_leader(self) -> None:
        self.store.redis.pipeline().lpush("bee:wakeup", 1).ltrim("bee:wakeup", 0, 0).execute()

    def wait_for_wakeup(self, seconds: float) -> None:
        self.store.redis.blpop("bee:wakeup", timeout=seconds)

    def pop_changed(self) -> set[str]:
        return set(self.store.redis.spop("bee:changed", 10_000))

    def pop_running_low(self) -> list[Stream]:
        return [Stream.parse(name) for name in self.store.redis.spop("bee:running_low", 1000)]

    def fill_buffers(self, epoch: str, refills: Sequence[tuple[Stream, bytes, int, bool]]) -> None:
        """Each refill is a stream, its new items as lines, its depth, and whether it is drained."""
        for chunk in _chunks(refills):
            arguments: list[str | bytes | int] = []
            for stream, lines, depth, drained in chunk:
                arguments += str(stream), depth, int(drained), lines
            self.store.run("fill", epoch, *arguments)

    def put_item_first(self, stream: Stream, item: bytes) -> None:
        self.store.run("put_first", stream=str(stream), item=item)

    def stall(self, stream: Stream, seconds: float) -> None:
        self.store.run("stall", stream=str(stream), ms=seconds * 1000)

    def drain(self, stream: Stream) -> None:
        self.store.run("drain", str(stream))

    def holds_claims(self, claims: Sequence[Claim]) -> list[bool]:
        pipeline = self.store.redis.pipeline(transaction=False)
        for claim in claims:
            pipeline.sismember(f"bee:held:{claim.stream}", claim.token)
        return [bool(held) for held in pipeline.execute()]

    def survey(self, streams: Sequence[Stream]) -> dict[Stream, StreamState]:
        states = {}
        for chunk in _chunks(streams):
            for state in json.loads(self.store.run("survey", *map(str, chunk))):
                stream = Stream.parse(state.pop("stream"))
                if found := state["pace"]:
                    state["pace"] = Pace(found[0], PaceLimit(found[1]))
                states[stream] = StreamState(**state)
        return states

    def set_holds(self, holding: Mapping[str, bool]) -> None:
        """Renew or end the hold of each of these Ultra jobs."""
        if holding:
            pairs = (part for job_id, holds in holding.items() for part in (job_id, int(holds)))
            self.store.run("hold", _HOLD_LEASE_MS, *pairs)

    def order(self, orders: Sequence[Mapping[str, object]], rebuild: str | None) -> None:
        for chunk in _chunks(orders):
            self.store.run("sync", json.dumps(chunk), *filter(None, [rebuild]))


def _chunks(items: Sequence[_T]) -> Iterator[Sequence[_T]]:
    return (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
