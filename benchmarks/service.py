"""The web pages over a large records."""

import time

from benchmarks.rig import Rig, at_most, case
from tests.support.web import Client, serving


@case
def pages_over_a_million_tasks():
    with Rig() as rig, serving(rig.fleet, "api") as url:
        site = rig.site(0)
        for job in range(10):
            listed = rig.fleet.folder / "urls.txt"
            listed.write_text("".join(f"{site.url}/{job}/{n}\n" for n in range(100_000)))
            rig.bee.warm(listed)
        assert rig.fleet.sql("SELECT count(*) FROM tasks") == [(1_000_000,)]
        client = Client(url)
        for path in ("/health", "/", "/metrics"):
            times = []
            for _ in range(20):
                started = time.perf_counter()
                client.get(path).raise_for_status()
                times.append(1000 * (time.perf_counter() - started))
            yield at_most(f"`{path}`, slowest of 20", max(times), 200, "{:.0f} ms")
