"""Keeping each stream's short buffer filled from PostgreSQL."""

import math
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from bee.db.database import Database
from bee.jobs import claims, quarantine
from bee.jobs.frontier import Frontier, Refill
from bee.jobs.tasks import Work
from bee.keep import renewals
from bee.leader.active_jobs import ActiveJob
from bee.scheduler.queues import Stream
from bee.scheduler.stream_state import StreamState
from bee.tenants import organisations

_SECONDS_AHEAD = 2
"""Short, so that a raised priority soon tells; long enough to ride out a slow transaction."""
_FASTEST_REQUEST = 0.01
_MOST_FOR_ONE = 3000
_MOST_FOR_ALL = 10_000


def feed(
    frontier: Frontier,
    database: Database,
    epoch: str,
    jobs: Mapping[str, ActiveJob],
    lease: float,
    due: Sequence[Stream] = (),
) -> None:
    states = frontier.survey([*{*frontier.pop_running_low(), *due}])
    depths = {
        stream: state.lanes if stream.of_sources else _depth(state, len(jobs))
        for stream, state in states.items()
    }
    # A source that waits for another host's lane is polling it, so few may do so at once.
    held = {s: state.buffered + state.continuing * s.of_sources for s, state in states.items()}
    wanted = {s: depths[s] - held[s] for s in states if depths[s] > held[s]}

    def claim(database: Database, job_ids: set[str]) -> dict[Stream, list[Work]]:
        theirs = {stream: count for stream, count in wanted.items() if stream.job_id in job_ids}
        return database.run(_claim_within_credits, theirs, jobs, lease)

    runs = quarantine.for_jobs(frontier.store, database, {s.job_id for s in wanted}, claim)
    claimed = {stream: items for _, run in runs for stream, items in run.items()}
    refills = []
    for stream, depth in depths.items():
        items = claimed.get(stream, [])
        refills.append(Refill(stream, items, depth, drained=len(items) < wanted.get(stream, 0)))
    frontier.fill(epoch, refills)


def _claim_within_credits(
    connection: sa.Connection,
    wanted: dict[Stream, int],
    jobs: Mapping[str, ActiveJob],
    lease: float,
) -> dict[Stream, list[Work]]:
    """A credit is spent on a result, so no more is claimed than could be paid for."""
    allowed = dict(wanted)
    unpledged: dict[int, int | None] = {}
    for stream in wanted:
        job = jobs.get(stream.job_id)
        if job and job.credits is not None and not stream.of_sources:
            payer = job.organisation_id
            if payer not in unpledged:
                unpledged[payer] = organisations.unpledged_credits(connection, payer)
            if (left := unpledged[payer]) is not None:
                allowed[stream] = max(min(wanted[stream], left), 0)
                unpledged[payer] = left - allowed[stream]
    return renewals.direct(connection, claims.claim_next(connection, allowed, lease))


def _depth(state: StreamState, jobs: int) -> int:
    latency = max(0.05 if state.latency is None else state.latency, _FASTEST_REQUEST)
    ahead = math.ceil(_SECONDS_AHEAD * state.lanes / (state.rest + latency))
    return max(min(ahead, _MOST_FOR_ONE, _MOST_FOR_ALL // max(jobs, 1)), 2 * state.lanes)
