"""A small blog, whose pages show its posts as a CMS's do."""

import time
from collections import Counter

from tests.support.markup import urlset
from tests.support.releases import visit
from tests.support.site import Reply

_ON_A_PAGE = 5


class Blog:
    def __init__(self, site, posts=60):
        self.site, self.tagline, self.is_broken = site, "A blog", False
        self.posts = {
            f"post-{n}": {"title": f"Post {n}", "text": "Text", "topic": n % 3}
            for n in range(posts)
        }
        self.lastmods, self.moved, self.delays = {}, {}, {}
        site.fallback = self._answer

    def pages(self):
        """Every page as the origin gives it now."""
        lists = {"": list(self.posts)}
        for slug, post in self.posts.items():
            lists.setdefault(f"/topic/{post['topic']}", []).append(slug)
        pages = {}
        for slug, post in self.posts.items():
            pages[f"/{slug}/"] = (
                f"<h1>{post['title']}</h1>{post['text']}<a href=/topic/{post['topic']}/>In</a>"
            )
        for base, slugs in lists.items():
            paths = [
                f"{base}/page/{n + 1}/" if n else f"{base}/"
                for n in range(-(-len(slugs) // _ON_A_PAGE))
            ]
            for n, path in enumerate(paths):
                shown = slugs[::-1][n * _ON_A_PAGE : (n + 1) * _ON_A_PAGE]
                pages[path] = "".join(
                    f"<a href=/{slug}/>{self.posts[slug]['title']}</a>" for slug in shown
                )
                pages[path] += "".join(
                    f"<a href={other}>More</a>" for other in paths[max(n - 1, 0) : n + 2]
                )
        frame = f"<header><a href=/>{self.tagline}</a></header>"
        return {path: f"{frame}<main>{content}</main>" for path, content in pages.items()}

    def old_pages(self, cache, before, profile="desktop"):
        """Of the pages that there are, and that there were."""
        now = self.pages()
        answers = {path: visit(cache.url + path, profile) for path in {*before, *now}}
        return sorted(
            path
            for path, one in answers.items()
            if (one.text.partition("<script")[0] if one.ok else None) != now.get(path)
        )

    def renders(self):
        return Counter(
            seen.path
            for seen in self.site.requests + self.site.probes
            if "x-visitor" not in seen.headers
        )

    def _answer(self, seen):
        root = f"http://{seen.headers['host']}"
        if seen.path == "/sitemap.xml":
            xml = urlset(root, "/", *(f"/{slug}/" for slug in self.posts))
            for slug, date in self.lastmods.items():
                xml = xml.replace(f"/{slug}/</loc>", f"/{slug}/</loc><lastmod>{date}</lastmod>")
            return Reply(xml, headers={"Cache-Control": "no-store"})
        if self.is_broken:
            return Reply(status=500)
        if target := self.moved.get(seen.path):
            return Reply(status=301, headers={"Location": target, "Cache-Control": "no-store"})
        page = self.pages().get(seen.path)
        time.sleep(self.delays.pop(seen.target, 0))
        return Reply(f"{page}<script>nonce={seen.started}</script>") if page else Reply(status=404)
