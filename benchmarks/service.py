"""The web pages over many jobs and tasks."""

import time

from benchmarks.rig import Figure, Rig, at_most, case
from tests.support.waiting import eventually
from tests.support.web import Client, serving

A_YEAR_OF_HISTORY = """
    INSERT INTO history (site, span, at, seconds, warm_seconds, samples, percent_sum, lowest,
                         hit_percent, rendered, render_ms, deploys, refreshes)
    SELECT name, span, to_timestamp((floor(extract(epoch FROM now()) / span) - n) * span), span,
           span * random(), 5, 500 * random(), 50 * random(), 90, 100, 9000, 1, 2
    FROM sites, (VALUES (300, 288), (3600, 720), (86400, 365)) kept (span, rows),
         generate_series(1, rows) n
    ORDER BY 3 ON CONFLICT DO NOTHING
"""
A_YEAR_OF_RUNS = """
    INSERT INTO jobs SELECT (jsonb_populate_record(j, jsonb_build_object(
        'id', left(md5(n::text), 12), 'created_at', at, 'started_at', at, 'ended_at', at))).*
    FROM jobs j, generate_series(1, 8760) n, LATERAL (SELECT now() - n * interval '1 hour' AS at) t
    WHERE site = 's1'
"""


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
        for path in ("/health", "/jobs", "/metrics"):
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
            "the jobs, 1,022 in all": "/jobs",
            "a search": f"/jobs?site={sites[7].domain}&status=completed&since=2020-01-01",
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


@case
def sites_pages():
    """Half of the sites are kept and half scheduled. Two in three are cold."""
    with Rig() as rig, serving(rig.fleet, "api") as url:
        rig.fleet.start_beat()
        tables = []
        for number in range(300):
            site = rig.site(10_000 if number == 0 else 40)
            for page in range(0, 10_000 if number == 0 else 40, 4) if number % 3 < 2 else ():
                site.serve(f"/p/{page}", status=404)
            how = "every = 3600" if number % 2 else "keep = true"
            tables.append(f'[sites.s{number}]\ntarget = "{site.url}"\ncooldown = 0\n{how}\n')
        (rig.fleet.folder / "bee.toml").write_text("".join(tables))
        rig.fleet.run("apply", cwd=rig.fleet.folder).check_returncode()
        ended = "SELECT count(*) FROM jobs WHERE coalesce(ended_at, kept_since) IS NOT NULL"
        eventually(lambda: rig.fleet.sql(ended)[0][0] == 300, 300, 1)
        rig.fleet.sql(A_YEAR_OF_HISTORY), rig.fleet.sql(A_YEAR_OF_RUNS), rig.fleet.sql("ANALYZE")
        time.sleep(20)  # A kept job's first minute is its busiest.
        [(size,)] = rig.fleet.sql("SELECT pg_total_relation_size('history')")
        yield at_most("KB of history a site", size / 300 / 1024, 1024, "{:.0f}")
        client = Client(url)
        pages = {
            "the first page, with 300 sites": "/",
            "a search of them": "/?find=s1&state=warm",
            "a kept site of 10,000 pages": "/sites/s0",
            "its chart's month": "/sites/s0/history?period=month",
            "its cold pages": "/sites/s0/cold",
            "a site with a year of hourly runs": "/sites/s1",
            "the jobs": "/jobs",
            "the fleet": "/fleet",
        }
        for name, path in pages.items():
            yield at_most(f"{name}, slowest of 20", slowest(client, path), 200, "{:.0f} ms")


def slowest(client, path):
    """In milliseconds, after a first request that compiles the templates."""
    times = []
    for _ in range(21):
        started = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return max(times[1:])
