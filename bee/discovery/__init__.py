"""Finding pages: robots.txt, sitemaps, links, lists and logs."""
