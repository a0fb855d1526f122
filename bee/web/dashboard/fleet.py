"""The fleet's page: the tiers' shares, waits and scaling."""

import time

from fastapi import APIRouter, Response

from bee.scheduler import allocations
from bee.web.dashboard.rendering import Visit

_DECISIONS = 8
router = APIRouter()


@router.get("/fleet")
def fleet_page(visit: Visit) -> Response:
    with visit.servers.use() as (_, frontier):
        samples = allocations.recent_samples(frontier.store)
        decisions = allocations.recent_decisions(frontier.store)[:_DECISIONS]
        is_preempted = allocations.is_ultra_preempting(frontier.store)
    return visit.render(
        "fleet.html",
        fleet=visit.bee.fleet(),
        is_preempted=is_preempted,
        columns=[((time.time() - s.at) / allocations.SAMPLE_SECONDS, s.shares) for s in samples],
        width=allocations.SAMPLES,
        decisions=decisions,
    )
