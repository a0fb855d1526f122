"""Sitemaps and pages for test sites."""


def urlset(root, *paths):
    return f"<urlset>{''.join(f'<url><loc>{root}{path}</loc></url>' for path in paths)}</urlset>"


def index(root, *paths):
    entries = "".join(f"<sitemap><loc>{root}{path}</loc></sitemap>" for path in paths)
    return f"<sitemapindex>{entries}</sitemapindex>"


def links(*urls):
    return "".join(f'<a href="{url}">link</a>' for url in urls)


def moved(site, path, location):
    site.serve(path, status=301, headers={"Location": location})
