"""The site that the data sets' URLs name."""

import errno
from functools import partial

from tests.support.site import Reply, Site
from tests.support.waiting import eventually

# Pages' keys are hashes of their URLs, so the address can never change. The port is below those
# that the kernel hands out.
ADDRESS = ("127.66.69.69", 18069)
AUTH = "visitor:made-up-password"
HEADER = ("x-token", "made-up-token")
HIT = {"X-Cache": "HIT"}
REFRESH = ("x-refresh", "made-up-secret")
SECTIONS = {"done": 4, "paused": 8, "interrupted": 14, "cancelled": 3, "late": 3, "scheduled": 2}
SECTIONS |= {"kept": 4, "daily": 2}


def open_origin():
    """Listening is also the lock: a second test waits here until the first has left."""
    site = eventually(_listen, timeout=120, interval=0.2)
    site.serve("/robots.txt", "User-agent: *\nDisallow: /private\n")
    for section in SECTIONS:
        paths = paths_of(section)
        urls = "".join(f"<url><loc>{site.url}{path}</loc></url>" for path in paths)
        xml = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>'
        site.serve(f"/{section}/sitemap.xml", xml, headers={"Content-Type": "application/xml"})
        # Each links to all, so a job that no longer knew its stored pages would add them again.
        links = "".join(f'<a href="{path}">page</a>' for path in paths)
        for path in paths:
            site.serve_with(path, partial(_as_a_cache, f"<!doctype html>{links}"))
    site.fallback = lambda _: Reply("<!doctype html>", headers=HIT)
    return site


def _as_a_cache(body, seen):
    is_fetched = REFRESH[0] in seen.headers
    return Reply(body, headers={"X-Cache": "MISS"} if is_fetched else HIT)


def paths_of(section):
    return [f"/{section}/{number}" for number in range(SECTIONS[section])]


def _listen():
    try:
        return Site(address=ADDRESS)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return None
