import pytest

from bee.discovery.found import LeftOut
from bee.discovery.scope import Scope, is_trap
from bee.urls import canonical

pytestmark = pytest.mark.unit

SITE = "https://example.com"


def test_www_and_either_scheme_are_the_same_site_and_nothing_else_is():
    scope = Scope("example.com", [], [])
    assert scope.refusal("http://www.example.com/") is None
    for host in ("shop.example.com", "example.com:8080", "example.com.example"):
        assert scope.refusal(f"https://{host}/") is LeftOut.OUT_OF_SCOPE


@pytest.mark.parametrize(
    ("glob", "target", "matches"),
    [
        ("/blog/*", "/blog/2020/a?b", True),
        ("/blog/*", "/Blog/a", False),
        ("/blog", "/blog/a", False),
        ("/list?page=*", "/list?page=2", True),
        ("/list?page=*", "/list/page=2", False),
        ("*?f[size]=*", "/a?f[size]=9", True),
        ("*.pdf", "/a.pdf.pdf", True),
        ("/café au/*", "/café au/lait", True),
        ("blog/*", "/blog/a", True),
        ("https://example.com/blog/*", "/blog/a", True),
        pytest.param("*a" * 50 + "b", "/" + "a" * 8000, False, id="many stars"),
    ],
)
def test_globs_match_the_path_and_query(glob, target, matches):
    url = canonical(SITE + target)
    assert Scope("example.com", [], ["/other", glob]).excludes(url) is matches
    assert (Scope("example.com", [glob], []).refusal(url) is None) is matches


def test_exclude_wins_over_include():
    scope = Scope("example.com", ["/a/*"], ["*/draft"])
    assert scope.refusal(f"{SITE}/a/draft") is LeftOut.EXCLUDED
    assert not scope.excludes(f"{SITE}/b")


@pytest.mark.parametrize(
    "target",
    [
        "/shop" * 4,
        "/docs" + "/en/help" * 4 + "/index.html",
        "/a" * 40,
        "/list?" + "sort=up&" * 4,
        "/login?next=%252525252Fa",
    ],
)
def test_a_link_that_keeps_growing_is_a_trap(target):
    assert is_trap(SITE + target)


@pytest.mark.parametrize(
    "target",
    [
        "/2011/11/11/11/11/news",
        "/de/de/shop/shop",
        "/media/a/a/a/a/hat.jpg",
        "/api/src/api/v1/api/client/api/index.html",
        "/list?" + "&".join(f"size[]={size}" for size in range(30)),
    ],
)
def test_real_sites_repeat_themselves_without_being_traps(target):
    assert not is_trap(SITE + target)
