"""`bee refresh` on a real WordPress, its stored links, and bursts of ordinary jobs."""

import json
import random
import re
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import psutil
import requests
from selectolax.lexbor import LexborHTMLParser

from benchmarks.rig import Figure, Rig, at_most, case
from tests.support.manual import lines_of
from tests.support.releases import REFRESH, Origin, refreshed_nginx, refreshed_varnish
from tests.support.visitor import RECORDED
from tests.support.waiting import eventually
from tests.support.web import serving
from tests.support.wordpress import RECIPE, PhpNginx, WordPress

POSTS = 200
PUBLISHED = {"post_status": "publish", "post_author": 1}
EDITS = {
    "the end of a post": {"slug": "post-101", "post_content": "Text 101<!--more-->A new end"},
    "an old post's title": {"slug": "post-102", "post_title": "Another title"},
    "its category": {"slug": "post-102", "post_category": [3]},
    "unpublishing it": {"slug": "post-102", "post_status": "draft"},
    "a new post": {"slug": "fresh", "post_title": "Fresh", "post_content": "Hello", **PUBLISHED},
    "a recent post's title": {"slug": "fresh", "post_title": "Fresher"},
}
HOUR = "sub vcl_backend_response { set beresp.ttl = 1h; return (deliver); }"


def crawl(url, host, known=()):
    """Each page's visible text and links. None for one that is not found."""
    pages, queue = {}, ["/", *known]
    with requests.Session() as session:
        while queue:
            if (path := queue.pop()) not in pages:
                answer = session.get(url + path, headers=RECORDED["iphone"] | {"Host": host})
                tree = LexborHTMLParser(answer.text)
                tree.strip_tags(["script", "style"])
                links = [
                    urljoin(f"http://{host}/", a.attributes["href"]) for a in tree.css("a[href]")
                ]
                pages[path] = (tree.root.text().split(), links) if answer.ok else None
                own = (link.split(host)[1].partition("#")[0] for link in links if host in link)
                queue += [link for link in own if not re.search("/wp-|replytocom|feed", link)]
    return pages


@contextmanager
def browsed(url, paths):
    """Yields the paths for which a visitor waited."""
    waited, over, chance = [], threading.Event(), random.Random(1)

    def browse():
        while not over.wait(0.05):
            head = requests.get(
                url + (path := chance.choice(paths)), headers=RECORDED["iphone"]
            ).headers
            if head.get("X-Cache-Status") != "HIT" and " " not in head.get("X-Varnish", ""):
                waited.append(path)

    (thread := threading.Thread(target=browse)).start()
    try:
        yield waited
    finally:
        over.set(), thread.join()


class Blog:
    def __init__(self, rig, name):
        self.rig, self.name, self.wordpress = rig, name, rig.enter_context(WordPress(POSTS))
        self.plain = rig.enter_context(PhpNginx(self.wordpress))
        self.log = self.wordpress.home / "renders"
        count = f"<?php isset($_SERVER['HTTP_USER_AGENT']) && str_contains($_SERVER['HTTP_USER_AGENT'], 'Bee/') && file_put_contents('{self.log}', strtok($_SERVER['REQUEST_URI'], '?') . PHP_EOL, FILE_APPEND);"  # noqa: E501
        (self.wordpress.root / "wp-content/mu-plugins/count.php").write_text(count)
        if name == "nginx":
            more = lines_of("how-to/deploy.md", "proxy_cache_bypass $refresh").replace(
                "proxy_", "fastcgi_"
            )
            more += lines_of("how-to/publish.md", "fastcgi_cache_valid")
            http = RECIPE["http"] + lines_of("how-to/deploy.md", "map $")
            cache = PhpNginx(self.wordpress, http, RECIPE["server"], RECIPE["location"] + more)
        else:
            cache = refreshed_varnish(self.plain.url, HOUR)
        self.cache = rig.enter_context(cache)
        folder = Path(rig.enter_context(tempfile.TemporaryDirectory()))
        entry = f'target = "{cache.url}"\nkeep = true\nrefresh_header = ["${{REFRESH}}"]'
        (folder / "bee.toml").write_text(f"[sites.blog]\n{entry}")
        run = rig.fleet.run("apply", "--json", cwd=folder, env={"REFRESH": REFRESH})
        assert run.returncode == 0, run.stderr
        [applied] = json.loads(run.stdout)["sites"]
        key = rig.fleet.run("org", "add-key", "default", "--site", "blog", "--json").stdout
        self.wordpress.tell_bee(
            rig.enter_context(serving(rig.fleet, "api")), json.loads(key)["api_key"]
        )
        rig.bee.job(applied["job_id"]).wait(300)
        self.pages = crawl(cache.url, cache.domain)

    def edit(self, what, posts):
        self.log.write_text("")
        [(since,)] = self.rig.fleet.sql("SELECT now()")
        with browsed(self.cache.url, [path for path, page in self.pages.items() if page]) as waited:
            for post in posts:
                requests.post(
                    self.plain.url + "/edit.php", json=post, headers={"Host": self.cache.domain}
                ).raise_for_status()
            began, page = time.monotonic(), f"{self.cache.url}/{posts[0]['slug']}/"
            ours = "FROM jobs WHERE refresh IS NOT NULL AND created_at > :since"
            done = f"SELECT true FROM pages JOIN tasks USING (job_id, number) WHERE url = :url AND status NOT IN ('pending', 'waiting') AND job_id IN (SELECT id {ours})"  # noqa: E501
            eventually(lambda: self.rig.fleet.sql(done, since=since, url=page), 60, 0.03)
            first = time.monotonic() - began
            eventually(
                lambda: self.rig.fleet.sql(
                    f"SELECT bool_and(ended_at IS NOT NULL) {ours}", since=since
                )[0][0],
                300,
                0.1,
            )
            seconds = time.monotonic() - began
        renders = self.log.read_text().split()
        truth = crawl(self.plain.url, self.cache.domain, self.pages)
        cached = crawl(self.cache.url, self.cache.domain, truth)
        changed = sum(page != self.pages.get(path) for path, page in truth.items())
        old, self.pages = [path for path, page in truth.items() if cached[path] != page], truth
        what = f"{self.name}, {what} ({changed} of {len(truth)} changed)"
        yield at_most(f"{what}: pages left old {old[:3] or ''}", len(old), 0, "{}")
        yield at_most("visitors who waited", len(waited), 0, "{}")
        if len(posts) > 1:
            yield at_most(
                f"renders, for {len(set(renders))} distinct pages",
                len(renders),
                2 * len(set(renders)),
                "{}",
            )
            return
        yield at_most("renders", len(renders), changed + 45, "{}")
        yield at_most("seconds until the edited page is proven new", first, 1)
        if changed < len(truth) / 2:
            yield at_most("seconds until every page is", seconds, 10, "{:.1f}")
        else:  # A whole site takes as long as its pace needs.
            yield Figure("seconds until every page is", f"{seconds:.1f}")


def edits_behind(name):
    with Rig() as rig:
        blog = Blog(rig, name)
        for what, post in EDITS.items():
            yield from blog.edit(what, [post])
        burst = [{"slug": f"post-{n}", "post_title": f"Edited {n}"} for n in range(20, 80, 2)]
        yield from blog.edit("30 edits", burst)


@case
def wordpress_behind_nginx():
    yield from edits_behind("nginx")


@case
def wordpress_behind_varnish():
    yield from edits_behind("Varnish")


@case
def stored_links():
    """Made-up outlines: 40 links in the content, and 60 around it that all pages share."""
    for pages in (1000, 100_000):
        with Rig() as rig:
            site = rig.site(0)
            [path] = Origin(site, pages=1).paths
            url = rig.enter_context(refreshed_nginx(site.url)).url
            rig.bee.warm(page=url + path, keep=True, refresh_header=REFRESH).wait(60)
            rig.fleet.sql(
                """INSERT INTO outlines
                   SELECT organisation_id, domain_id, hashtextextended(n::text, 0), n, '2020-01-01',
                       true, :url || '/2030/01/a-title-of-a-usual-length-' || n,
                       ARRAY(SELECT hashtextextended(((n * 31 + k * 977) % :pages)::text, 0) >> 32
                             FROM generate_series(1, 40) k),
                       ARRAY(SELECT hashtextextended(k::text, 0) >> 32
                             FROM generate_series(1, 60) k)
                   FROM jobs, generate_series(1, :pages) n""",
                url=url,
                pages=pages,
            )
            [(size,)] = rig.fleet.sql("SELECT pg_total_relation_size('outlines')")
            rig.fleet.sql("SELECT gin_clean_pending_list('outlines_linking')")
            began = time.monotonic()
            job = rig.bee.refresh(url + path)
            stored = time.monotonic() - began
            eventually(lambda: job.status().replaced, 30, 0.02)  # noqa: B023
            yield Figure(
                f"{pages:,} pages: until the call is stored, and the page proven new",
                f"{stored:.2f} s, {time.monotonic() - began:.2f} s",
            )
    yield at_most("bytes a page", size / pages, 1024, "{:.0f}")


@case
def bursts_of_jobs():
    """One-page jobs on one domain, with no cooldown, so that Bee's own cost shows."""
    for count in (200, 1000):
        with Rig() as rig:
            site = rig.site(0)
            paths, url = (
                Origin(site, pages=count).paths,
                rig.enter_context(refreshed_nginx(site.url)).url,
            )
            began, used = time.monotonic(), sum(psutil.cpu_times()[:3])
            for path in paths:
                rig.bee.warm(page=url + path, cooldown=0)
            rig.wait_for_all_jobs()
            seconds, used = time.monotonic() - began, sum(psutil.cpu_times()[:3]) - used
            ends = [
                row[0] for row in rig.fleet.sql("SELECT ended_at FROM jobs ORDER BY created_at")
            ]
            overtaken = max(sum(later < end for later in ends[n:]) for n, end in enumerate(ends))
            yield Figure(f"{count:,} jobs", f"{seconds:.0f} s; overtaken by at most {overtaken}")
            yield at_most("ms of the machine's CPU for each", 1000 * used / count, 69, "{:.0f}")
