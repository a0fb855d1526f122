import pytest

from bee.model.limits import MAX_ROBOTS_BYTES
from bee.parsing.robots import Robots, robots_text

SITE = "https://example.com"
RULES = "User-agent: *\nDisallow: /shop/\nAllow: /shop/open\nDisallow: /*/draft\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_longest_match_wins_in_any_encoding(encoding):
    robots = Robots(robots_text(RULES.encode(encoding)))
    paths = ["/", "/shop/hat", "/shop/open", "/a/draft"]
    assert [robots.allows(SITE + path) for path in paths] == [True, False, True, False]


@pytest.mark.parametrize(
    ("agent", "ours"),
    [("bee", True), ("Bee/1.0", True), ("BEE # us", True), ("be", False), ("beetle", False)],
)
def test_only_a_group_for_the_whole_token_replaces_the_general_one(agent, ours):
    robots = Robots(f"User-agent: {agent}\nDisallow: /a\n\nUser-agent: * # all\nDisallow: /b")
    assert (robots.allows(f"{SITE}/a"), robots.allows(f"{SITE}/b")) == (not ours, ours)


@pytest.mark.parametrize(
    ("text", "delay"), [("0.5", 0.5), ("1e9", 3600), ("-1", None), ("nan", None), ("soon", None)]
)
def test_a_crawl_delay_is_sane_or_ignored(text, delay):
    assert Robots(f"User-agent: *\nCrawl-delay: {text}").crawl_delay == delay


def test_a_file_without_rules_allows_all_and_keeps_its_sitemaps_as_written():
    robots = Robots(robots_text(b"Sitemap: /Map.xml\0\r\nsitemap: https://example.com/b"))
    assert robots.sitemaps == ["/Map.xml", f"{SITE}/b"]
    assert robots.allows(f"{SITE}/a")


def test_the_size_limit_never_shortens_a_rule():
    kept = b"User-agent: *\nDisallow: /a\n#".ljust(MAX_ROBOTS_BYTES - len(b"\nDisallow: /"))
    robots = Robots(robots_text(kept + b"\nDisallow: /private\n"))
    assert not robots.allows(f"{SITE}/a")
    assert robots.allows(f"{SITE}/b")
