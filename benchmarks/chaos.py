"""Losing nothing, with faults and without."""

import os
import time
from collections import Counter

from bee.db import health
from benchmarks.faults import FaultRun
from benchmarks.rig import Rig, at_least, at_most, case


@case
def faults():
    seed = int(os.environ.get("SEED", "1"))
    with Rig(workers=2) as rig:
        yield from FaultRun(rig, seed, jobs=50, pages=400, cooldown=0.6, lease=10).run()


@case
def no_faults():
    with Rig(workers=2) as rig:
        rig.fleet.start_beat()
        sites = [rig.site(400, 0.02) for _ in range(50)]
        before, started = rig.fleet.database.run(health.activity), time.time()
        jobs = rig.bee.warm_many([site.url for site in sites])
        connections = 0
        for _ in rig.bee.watch(jobs, 600):
            connections = max(connections, rig.fleet.database.run(health.connection_use).used)
        seconds = time.time() - started
        for worker in rig.fleet.workers:
            worker.stop()  # A connection reports its counts when it closes.
        after = rig.fleet.database.run(health.activity)
        commits, rollbacks = after.commits - before.commits, after.rollbacks - before.rollbacks
        asked = Counter((site.port, seen.path) for site in sites for seen in site.requests)
        yield at_least("pages a second", 20_000 / seconds, 200, "{:.0f}")
        yield at_most("requests repeated", asked.total() - len(asked), 0, "{}")
        yield at_most("rollbacks", rollbacks / (commits + rollbacks), 0.005, "{:.2%}")
        yield at_most("transactions a page", (commits + rollbacks) / 20_000, 0.2, "{:.3f}")
        yield at_most("deadlocks", after.deadlocks, 0, "{}")
        yield at_most("database connections", connections, 16, "{}")
