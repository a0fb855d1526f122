"""The sample site, served from the files in site/."""

import tomllib
from pathlib import Path
from string import Template

from tests.support.site import Reply, Seen, Site

_FOLDER = Path(__file__).parent / "site"
PAGES = tomllib.loads((_FOLDER / "pages.toml").read_text(encoding="utf-8"))


def shop() -> Site:
    site = Site()
    template = Template((_FOLDER / "page.html").read_text(encoding="utf-8"))
    links = " ".join(f'<a href="{path}">{page["title"]}</a>' for path, page in PAGES.items())
    for path, page in PAGES.items():
        html = template.substitute(page, links=links, milliseconds=round(page["seconds"] * 1000))
        site.serve(path, html, headers=page.get("headers"), delay=page["seconds"])
    site.serve_with("/sitemap.xml", _sitemap)
    return site


def _sitemap(request: Seen) -> Reply:
    root = f"http://{request.headers['host']}"
    urls = "".join(f"<url><loc>{root}{path}</loc></url>" for path in PAGES)
    xml = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>'
    return Reply(xml, headers={"Content-Type": "application/xml"})
