"""Scrapy's part: every page of a sitemap, with a line of results for each."""

from scrapy.spiders import SitemapSpider


class Warm(SitemapSpider):
    name = "warm"

    def __init__(self, sitemap):
        self.sitemap_urls = [sitemap]
        super().__init__()

    def parse(self, response):
        yield {"url": response.url, "status": response.status}
