"""What Bee is measured against. None is any part of the product."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.rig import cpu_seconds_of_ended_children
from tests.support.waiting import eventually

HERE = Path(__file__).parent
PROGRAMS = HERE.parent / ".bench-venv/bin"


def scrapy(site, at_once, folder):
    """Run the whole command. Return its seconds, its CPU seconds and the results it wrote."""
    output = Path(folder, "scrapy.jsonl")
    command = [
        *(PROGRAMS / "scrapy", "runspider", HERE / "peer_spider.py", "-O", output, "-L", "ERROR"),
        *("-a", f"sitemap={site.url}/sitemap.xml", "-s", f"CONCURRENT_REQUESTS={at_once}"),
        *("-s", f"CONCURRENT_REQUESTS_PER_DOMAIN={at_once}", "-s", "DOWNLOAD_DELAY=0"),
        *("-s", "TELNETCONSOLE_ENABLED=0", "-s", "COOKIES_ENABLED=0"),
    ]
    started, cpu = time.time(), cpu_seconds_of_ended_children()
    subprocess.run(command, check=True, timeout=600, cwd=folder)
    seconds, cpu = time.time() - started, cpu_seconds_of_ended_children() - cpu
    return seconds, cpu, len(output.read_text().splitlines())


def wrk(site, at_once):
    command = ["wrk", "-t1", f"-c{at_once}", "-d3s", f"{site.url}/p/0"]
    return float(
        re.search(r"Requests/sec:\s+(\S+)", subprocess.check_output(command, text=True))[1]
    )


def message_a_page(rig, site, pages, at_once):
    """Pages a second when each is a Celery message, from the first publish to the last row."""
    rig.fleet.sql("CREATE TABLE baseline (url text, status int)")
    os.environ |= {"BASELINE_BROKER": rig.redis.url, "BASELINE_DATABASE": rig.fleet.database_url}
    from benchmarks.peer_celery import fetch

    command = [sys.executable, "-m", "celery", "-q", "-A", "benchmarks.peer_celery", "worker"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*command, "-P", "threads", "-c", str(at_once)], **quiet) as worker:
        try:
            eventually(lambda: fetch.app.control.ping(timeout=0.5), 60)
            started = time.time()
            for number in range(pages):
                fetch.delay(f"{site.url}/p/{number}")
            eventually(lambda: rig.fleet.sql("SELECT count(*) FROM baseline") == [(pages,)], 600)
            return pages / (time.time() - started)
        finally:
            worker.kill()
