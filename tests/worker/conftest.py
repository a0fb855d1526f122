from contextlib import ExitStack

import pytest

from tests.support.site import Reply


@pytest.fixture
def warm(bee):
    """Runs a job to its end without rests, and gives its summary and its rows by path."""

    def run(target=None, **options):
        job = bee.warm(target, **{"cooldown": 0, "retry_backoff": 0.01} | options)
        summary = job.wait(120)
        return summary, {"/" + row.url.split("/", 3)[3]: row for row in job.results()}

    return run


@pytest.fixture
def open_site(site):
    """Answers every path but those of robots.txt and sitemaps."""
    site.fallback = lambda seen: Reply(
        f"<p>{seen.path}", 404 if "sitemap" in seen.path or "robots" in seen.path else 200
    )
    return site


@pytest.fixture
def running():
    """Starts a server, and stops it after the test."""
    with ExitStack() as stack:
        yield stack.enter_context
