"""Each job's trust in its origin, which all workers share.

bee:trust:<job>  string  a `bee.cache.trust.Trust`, as JSON
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import TypeAdapter

from bee.cache.trust import Trust
from bee.scheduler.store import RedisStore

_T = TypeVar("_T")
_TRUST = TypeAdapter(Trust)
_KEPT_SECONDS = 6 * 3600


def read(store: RedisStore, job_ids: Sequence[str]) -> dict[str, Trust]:
    """The trust of each job that has one stored."""
    texts = store.redis.mget([_key(job_id) for job_id in job_ids]) if job_ids else []
    pairs = zip(job_ids, texts, strict=True)
    return {job_id: _TRUST.validate_json(text) for job_id, text in pairs if text}


def update(store: RedisStore, job_id: str, change: Callable[[Trust], _T]) -> _T:
    """Apply `change`, and again if another worker wrote meanwhile. Return what it returned."""
    while True:
        old = store.redis.get(_key(job_id)) or ""
        trust = _TRUST.validate_json(old) if old else Trust()
        result = change(trust)
        new = _TRUST.dump_json(trust).decode()
        if new == old or store.run(
            "swap", key=_key(job_id), old=old, new=new, seconds=_KEPT_SECONDS
        ):
            return result


def _key(job_id: str) -> str:
    return f"bee:trust:{job_id}"
