"""Time a visitor on a cold cache, and on one that `bee warm` has been through."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

import requests
from rich.console import Console
from rich.table import Column, Table

from demo.shop import PAGES, shop
from tests.support.caches import Nginx
from tests.support.fleet import BEE, environment


class NextFetch(NamedTuple):
    milliseconds: float
    cache: str

    def __str__(self) -> str:
        return f"{self.milliseconds:.0f} ms {self.cache:>4}"


def visit(url: str) -> NextFetch:
    with requests.Session() as visitor:
        visitor.trust_env = False
        started = time.perf_counter()
        response = visitor.get(url, timeout=30)
    response.raise_for_status()
    return NextFetch((time.perf_counter() - started) * 1000, response.headers["X-Cache-Status"])


def visit_every_page(site_url: str) -> list[NextFetch]:
    with ThreadPoolExecutor(3) as visitors:
        return list(visitors.map(visit, (site_url + path for path in PAGES)))


def warm(site_url: str) -> int:
    with tempfile.TemporaryDirectory(prefix="bee-demo-") as folder:
        Path(folder).chmod(0o755)  # So that even as root, all the data stays in it.
        env = environment(home=Path(folder, "home"))
        try:
            return subprocess.run([BEE, "warm", site_url], env=env, cwd=folder).returncode
        finally:
            subprocess.run([BEE, "down"], env=env, cwd=folder, capture_output=True, check=True)


def main() -> int:
    console = Console(highlight=False)
    with shop() as origin:
        # The visit itself fills a cache, so Bee gets a second one that is just as cold.
        console.print(f"A visitor opens {len(PAGES)} pages of a slow site behind a cold nginx.")
        with Nginx(origin.url) as cache:
            cold = visit_every_page(cache.url)
        with Nginx(origin.url) as cache:
            console.print(
                f"Now a new, empty cache, and first:\n\n$ bee warm {cache.url}", style="bold"
            )
            if status := warm(cache.url):
                return status
            warmed = visit_every_page(cache.url)

    timings = (Column(title, justify="right") for title in ("cold cache", "after bee warm"))
    table = Table("a visitor opens", *timings, box=None)
    for path, before, after in zip(PAGES, cold, warmed, strict=True):
        table.add_row(path, str(before), str(after))
    before, after = (median(one.milliseconds for one in visits) for visits in (cold, warmed))
    console.print("", table, f"\nThe median page took {before:.0f} ms cold, {after:.0f} ms warm.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
