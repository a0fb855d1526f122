"""Priority raises, buffered in Redis so that they outlive a worker.

bee:raises  zset  `<job> <page number>`, by the highest priority seen
"""

from collections.abc import Sequence
from typing import Any

from bee.db import admission
from bee.db.admission import Raise
from bee.db.database import Database
from bee.scheduling.store import Store

FLUSH_AT = 100
FLUSH_SECONDS = 5
_BATCH = 5000


def buffer(pipeline: Any, raises: Sequence[Raise]) -> None:
    if raises:
        scores = {f"{r.job_id} {r.number}": r.priority for r in sorted(raises)}
        pipeline.zadd("bee:raises", scores, gt=True)


def buffered(store: Store) -> int:
    return int(store.redis.zcard("bee:raises"))


def flush(store: Store, database: Database) -> int:
    """Write the highest raises in one statement, and only then forget them."""
    entries = store.redis.zrange("bee:raises", 0, _BATCH - 1, desc=True, withscores=True)
    if entries:
        parts = ((member.split(), priority) for member, priority in entries)
        raises = [Raise(job, int(number), priority) for (job, number), priority in parts]
        database.run(admission.raise_priorities, raises)
        store.run("forget_raises", *(part for entry in entries for part in entry))
    return len(entries)
