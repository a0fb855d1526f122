"""The operator's pages. They need no script but to stay current."""

from fastapi import APIRouter, Depends

from bee.web.dashboard import dead_letters, fleet, job, jobs, rendering, sites
from bee.web.guards import admit_operator

router = APIRouter(dependencies=[Depends(admit_operator)], include_in_schema=False)
for part in (sites, jobs, job, fleet, dead_letters, rendering):
    router.include_router(part.router)
