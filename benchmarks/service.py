"""The web pages over many jobs and tasks."""

import time

from benchmarks.rig import Figure, Rig, at_most, case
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
            yield at_most(f"`{path}`, slowest of 20", slowest(client, path), 200, "{:.0f} ms")


@case
def dashboard_pages():
    with Rig() as rig, serving(rig.fleet, "api") as url:
        sites = [rig.site(10) for _ in range(50)]
        for _ in range(20):
            rig.bee.warm_many([site.url for site in sites], cooldown=0)
        large = rig.site(10_000)
        for number in range(0, 10_000, 50):
            large.serve(f"/p/{number}", status=500)
        for _ in range(2):
            (job := rig.bee.warm(large.url, cooldown=0, concurrency=25, retries=0)).wait(600)
        rig.wait_for_all_jobs()
        for kept in rig.bee.warm_many([site.url for site in sites[:20]], keep=True):
            kept.wait(60)
        own, client = f"/jobs/{job.id}", Client(url)
        pages = {
            "the first page, with 1,022 jobs, 20 of them kept": "/",
            "a search": f"/?site={sites[7].domain}&status=completed&since=2020-01-01",
            "a job of 10,000 tasks": own,
            "those that are not warm": f"{own}?show=not_warm",
            "a filter that none matches": f"{own}?reason=none",
            "dead letters": "/dead-letters",
        }
        for name, path in pages.items():
            yield at_most(f"{name}, slowest of 20", slowest(client, path), 200, "{:.0f} ms")
        for part in ("findings", "changes"):
            yield Figure(
                f"its {part}, fetched afterwards", f"{slowest(client, f'{own}/{part}'):.0f} ms"
            )


def slowest(client, path):
    """In milliseconds, after a first request that compiles the templates."""
    times = []
    for _ in range(21):
        started = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return max(times[1:])
