"""Finding the URLs to warm: robots.txt, sitemaps, lists and links."""
