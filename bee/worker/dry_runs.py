"""What a dry run says of its pages. Any that must wait for their rules go through the frontier."""

import threading
from collections.abc import Iterable

from bee.discovery.robots import Robots
from bee.jobs import dry_runs
from bee.jobs.ending_reasons import DRY_RUN, ROBOTS
from bee.urls import origin_of
from bee.worker.hosts import HostRules
from bee.worker.source_writer import SourceWriter

_BATCH = 5000


def reasons_to_skip(rules: HostRules, urls: Iterable[str]) -> dict[str, str]:
    """Why a dry run skips each URL whose host's robots.txt has been read."""
    by_origin: dict[str, Robots | str | None] = {}
    reasons = {}
    for url in urls:
        if rules.cooldown_left:
            break
        if (origin := origin_of(url)) not in by_origin:
            by_origin[origin] = rules.of(url)
        if isinstance(robots := by_origin[origin], Robots):
            reasons[url] = DRY_RUN if robots.allows(url) else ROBOTS
    return reasons


def skip_pending(writer: SourceWriter, stopping: threading.Event) -> None:
    """Skip the pages that were stored before their host's robots.txt was read."""
    database, job = writer.database, writer.job
    while not stopping.is_set():
        urls = database.run(dry_runs.unclaimed_pages, job.id, _BATCH)
        reasons = reasons_to_skip(job.robots, urls.values())
        by_number = {number: reasons[url] for number, url in urls.items() if url in reasons}
        if not by_number or not writer.change(dry_runs.skip_if_pending, job.id, by_number):
            return
