"""Scrapy's part: every page of a list, with a line of results for each."""

from pathlib import Path

from scrapy import Spider


class Warm(Spider):
    name = "warm"

    def __init__(self, listed):
        self.start_urls = Path(listed).read_text().split()
        super().__init__()

    def parse(self, response):
        yield {"url": response.url, "status": response.status}
