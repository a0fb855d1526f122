"""How many consumers the fleet should run."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from bee.scheduler.job_queue_state import JobQueueState
from bee.scheduler.queues import WaitReason
from bee.tiers import Engine

ASSUMED_LATENCY = 0.2
"""The latency that is assumed for a site that has not answered yet."""
SHRINK_AFTER = 10
"""Seconds for which fewer consumers must have been enough."""
PRESSURE = 0.9
_OVERHEAD = 0.01
"""A consumer's own time for a request: its start, and its calls to the frontier."""
_SOON = 1.0


class Decision(StrEnum):
    SCALE_UP = "scale_up"
    SCALE_DOWN = "scale_down"
    NO_CHANGE = "no_change"


class ScalingReason(StrEnum):
    BACKLOG = "backlog"
    AT_MAX_WORKERS = "at_max_workers"
    SUFFICIENT_CAPACITY = "sufficient_capacity"
    NO_PENDING_TASKS = "no_pending_tasks"
    DOMAIN_LIMITED = "domain_limited"
    DB_CONNECTION_LIMIT = "db_connection_limit"
    MEMORY_THRESHOLD = "memory_threshold"


@dataclass(frozen=True, slots=True, kw_only=True)
class Load:
    current: int
    ceiling: int
    demand: int
    """Consumers that the work which can start would keep busy."""
    backlog: int
    spare_for: float
    """Seconds since demand last reached the current count."""
    connection_use: float
    memory_use: float


@dataclass(frozen=True, slots=True)
class Scaling:
    consumers: int
    decision: Decision
    reason: ScalingReason


def ceiling(job_lanes: Iterable[int], *, per_job: int, least: int, cap: int) -> int:
    """So many for each active job, or its lanes if more. Within one step of the cap, the cap."""
    wanted = max(sum(max(lanes, per_job) for lanes in job_lanes), least)
    return cap if wanted > cap - per_job else wanted


def demand(job_queues: Iterable[JobQueueState]) -> int:
    """The consumers that one queue's job queues can use.

    A lane needs a consumer for latency / (latency + cooldown) of its time. Lanes do not take
    turns neatly, so the sum gets the usual square-root margin of a queueing system.
    """
    busy: dict[str, float] = {}
    lanes: dict[str, int] = {}
    items: dict[str, int] = {}
    for job_queue in job_queues:
        if job_queue.blocker == WaitReason.PAUSED or job_queue.paused_for > _SOON:
            continue
        domain = job_queue.domain
        latency = (ASSUMED_LATENCY if job_queue.latency is None else job_queue.latency) + _OVERHEAD
        load = job_queue.lanes * latency / (latency + job_queue.cooldown)
        if not job_queue.queue.startswith(Engine.HTTP):
            # An open page keeps its consumer through cooldowns, and a slow site's are slight.
            load = job_queue.lanes
        elif job_queue.quiet_for > 2 * latency + 0.1:
            # Its requests hang, and their consumers are lost to other sites meanwhile.
            load += job_queue.in_flight
        supply = job_queue.items if job_queue.drained else job_queue.lanes
        if supply:
            busy[domain] = max(busy.get(domain, 0), load)
            lanes[domain] = max(lanes.get(domain, 0), job_queue.lanes)
            items[domain] = items.get(domain, 0) + supply
    usable = {domain: min(lanes[domain], items[domain]) for domain in lanes}
    total = sum(min(busy[domain], usable[domain]) for domain in usable)
    return min(math.ceil(total + 2 * math.sqrt(total)), sum(usable.values()))


def scale(load: Load) -> Scaling:
    """Grow at once, and shrink slowly."""
    current = min(load.current, load.ceiling)
    wanted = min(load.demand, load.ceiling)
    if wanted > current:
        # Even under pressure one consumer runs, or the pressure might never end.
        if load.connection_use >= PRESSURE:
            consumers, reason = max(current, 1), ScalingReason.DB_CONNECTION_LIMIT
        elif load.memory_use >= PRESSURE:
            consumers, reason = max(current, 1), ScalingReason.MEMORY_THRESHOLD
        else:
            consumers, reason = wanted, ScalingReason.BACKLOG
    else:
        patient = load.spare_for < SHRINK_AFTER
        consumers = current if patient else max(wanted, current // 2)
        if not load.backlog:
            reason = ScalingReason.NO_PENDING_TASKS
        elif load.demand >= load.ceiling:
            reason = ScalingReason.AT_MAX_WORKERS
        elif load.backlog > load.ceiling:
            reason = ScalingReason.DOMAIN_LIMITED
        else:
            reason = ScalingReason.SUFFICIENT_CAPACITY
    if consumers == load.current:
        return Scaling(consumers, Decision.NO_CHANGE, reason)
    grows = consumers > load.current
    return Scaling(consumers, Decision.SCALE_UP if grows else Decision.SCALE_DOWN, reason)
