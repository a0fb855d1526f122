"""Reading a large access log, and comparing and reporting large jobs. Each is a whole command."""

import json
import statistics
import subprocess
import time
from contextlib import suppress

from benchmarks.rig import Figure, Rig, at_most, case, peak_megabytes
from tests.support.fleet import BEE
from tests.support.visitor import real_chromium

LINES = 1_000_000
AGENT = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"
)
TARGETS = {
    "5,000 pages": lambda n: f"/products/item-{n * n % 9973}",
    "every path different": lambda n: f"/products/category-{n % 97}/a-long-name-of-an-item-{n}",
    "every query different": lambda n: f"/search?q=words+{n}&page=2",
}


def measured(fleet, *arguments):
    """Seconds, peak megabytes and standard output."""
    started, output = time.time(), fleet.folder / "output"
    with output.open("w") as file:
        command = subprocess.Popen(
            [BEE, *map(str, arguments)], env=fleet.env, stdout=file, stderr=subprocess.DEVNULL
        )
        megabytes = 0
        # Not by wait4, whose figure starts from this process's own size.
        while command.poll() is None:
            with suppress(OSError, IndexError):
                megabytes = peak_megabytes(command)
            time.sleep(0.05)
    assert command.returncode in (0, 1)
    return time.time() - started, megabytes, output.read_text()


@case
def million_log_lines():
    with Rig(workers=0) as rig:
        log = rig.fleet.folder / "access.log"
        for name, target in TARGETS.items():
            with log.open("w") as file:
                file.writelines(
                    f'192.0.2.{n % 250} - - [01/Jan/2030:00:00:00 +0000] "GET {target(n)} '
                    f'HTTP/1.1" 200 5120 "https://shop.test/" "{AGENT}"\n'
                    for n in range(LINES)
                )
            arguments = ("warm", "shop.test", "--traffic", log, "--detach")
            seconds, megabytes, _ = measured(rig.fleet, *arguments)
            yield at_most(f"{name}: until the job is stored", seconds, 10, "{:.1f} s")
            yield at_most("peak memory", megabytes, 200, "{:.0f} MB")


@case
def large_diff():
    with Rig(workers=0) as rig:
        ids = [rig.bee.warm("shop.test").id for _ in range(2)]
        for shift, job in enumerate(ids):
            for start in range(10, 500_010, 50_000):
                rig.fleet.sql(_FILL, job=job, start=start, shift=1000 * shift)
        rig.fleet.sql("UPDATE jobs SET status = 'completed', ended_at = now(), total = 500000")
        seconds, megabytes, output = measured(rig.fleet, "diff", *ids, "--json")
        yield Figure("two jobs of 500,000 pages", f"{seconds:.1f} s")
        yield at_most("peak memory", megabytes, 200, "{:.0f} MB")
        yield at_most(
            "called slower, of noise alone", json.loads(output)["counts"]["slower"], 0, "{}"
        )


@case
def large_report():
    with Rig(workers=0) as rig:
        job, path = rig.bee.warm("shop.test").id, rig.fleet.folder / "report.html"
        for start in range(10, 500_010, 50_000):
            rig.fleet.sql(_FILL, job=job, start=start, shift=0)
        rig.fleet.sql(_TROUBLE)
        seconds, megabytes, _ = measured(
            rig.fleet, "report", job, "--format=html", "--output", path
        )
        yield Figure("writing the HTML report of 500,000 tasks", f"{seconds:.1f} s")
        yield at_most("peak memory", megabytes, 200, "{:.0f} MB")
        yield Figure("its size", f"{path.stat().st_size / 1e6:.2f} MB")
        with real_chromium() as browser:
            median = statistics.median(_seconds_to_open(browser, path) for _ in range(5))
        yield at_most("Chromium loads and draws it (median of 5)", median, 1, "{:.2f} s")


def _seconds_to_open(browser, path):
    with browser.new_page() as page:
        started = time.time()
        page.goto(path.as_uri())
        page.screenshot()
        return time.time() - started


# Of each 100 tasks, one failed, five are uncacheable, one was skipped and one was slow.
_TROUBLE = """
    UPDATE tasks SET status = 'failed', cache = NULL, http_status = 404, reason = 'HTTP 404',
                     cold_ms = NULL, warm_ms = NULL WHERE mod(number, 100) = 0;
    UPDATE tasks SET cache = 'uncacheable', http_status = 200, warm_ms = NULL,
                     reason = CASE WHEN mod(number, 10000) = 1 THEN 'Cache-Control: private'
                                   ELSE 'Set-Cookie' END WHERE mod(number, 100) BETWEEN 1 AND 5;
    UPDATE tasks SET status = 'skipped', cache = NULL, reason = 'robots.txt', attempts = 0,
                     cold_ms = NULL, warm_ms = NULL WHERE mod(number, 100) = 6;
    UPDATE tasks SET cold_ms = cold_ms + 1000 WHERE mod(number, 100) = 7;
    UPDATE jobs SET status = 'completed', ended_at = now(), total = 500000, completed = 490000,
                    failed = 5000, skipped = 5000,
                    verdicts = '{"warmed": 465000, "uncacheable": 25000}'
"""
_FILL = """
    WITH made AS (
        INSERT INTO pages (job_id, number, key, depth, kind, url)
        SELECT :job, n, hashint8extended(n + :shift, 0), 0, 'page',
               'https://shop.test/' || n + :shift
        FROM generate_series(:start, :start + 49999) n RETURNING number)
    INSERT INTO tasks (job_id, number, variant, priority, status, cache, attempts, cold_ms, warm_ms)
    SELECT :job, number, 0, 0.5, 'completed', 'warmed', 1, 100 + 700 * random(), 20 * random()
    FROM made
"""
