import pytest
from hypothesis import given
from hypothesis import strategies as st
from protego import Protego

from bee.discovery.robots import Robots, robots_text
from bee.limits import MAX_ROBOTS_BYTES

pytestmark = pytest.mark.unit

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


PIECES = [
    "/",
    "/",
    "a",
    "b",
    "?",
    "=",
    "$",
    "*",
    "*",
    "é",
    "%c3%a9",
    "%2f",
    "%2A",
    "%25",
    "%",
    "%fc",
]
paths = st.lists(st.sampled_from([*PIECES, "/index.html"]), max_size=5).map("".join)
names = st.sampled_from(["Allow: ", "Disallow: ", " disallow :/", "Dissalow /", "ALLOW:/"])
others = st.sampled_from(
    [
        *(f"User-agent: {agent}" for agent in ("*", "bee", "other")),
        *("Crawl-delay: 2", "crawl delay 3", "Sitemap: /s", "Host: a", "New: 1", "# note", "junk"),
    ]
)
rules = st.builds(str.__add__, names, paths)


@given(st.lists(rules, max_size=60), st.lists(rules | others, max_size=30), st.lists(paths))
def test_it_agrees_with_protego_before_and_after_it_is_stored(general, lines, targets):
    text = "\n".join(["User-agent: *", *general, *lines])
    theirs, ours = Protego.parse(text), Robots(text)
    for robots in (ours, Robots(ours.text)):
        assert robots.crawl_delay == theirs.crawl_delay("bee")
        for url in (f"{SITE}/{target}" for target in [*targets, "robots.txt"]):
            assert robots.allows(url) == theirs.can_fetch(url, "bee"), url


def test_only_bees_own_rules_are_stored_and_no_site_can_pass_for_that_form():
    stored = Robots("User-agent: other\nDisallow: /theirs\nUser-agent: *\nDisallow: /a").text
    assert "theirs" not in stored
    assert Robots(robots_text(stored.encode())).allows(f"{SITE}/a")


def test_every_one_of_many_wildcards_holds():
    many = "".join(f"Disallow: /*-{n}-*.html$\nAllow: /*-{n}-*/ok*.html\n" for n in range(20_000))
    robots = Robots(f"User-agent: *\n{many}")
    for n in range(0, 20_000, 97):
        paths = [f"/a-{n}-b.html", f"/a-{n}-b.html?", f"/a-{n}-/ok.html", f"/a-{n}.html"]
        assert [robots.allows(SITE + path) for path in paths] == [False, True, True, True]
