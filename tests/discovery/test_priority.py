import pytest

from bee.discovery.priority import Place, link_priority, sitemap_priority

pytestmark = pytest.mark.unit


def test_the_home_pages_menus_rank_with_it():
    assert [link_priority(1.0, True, place) for place in Place] == [1.0, 0.99, 0.9, 0.9]


@pytest.mark.parametrize("place", Place)
def test_any_other_link_ranks_below_its_parent(place):
    assert link_priority(0.5, False, place) == pytest.approx(0.45)


@pytest.mark.parametrize(
    ("declared", "priority"), [(0.8, 0.8), (0.0, 0.0), (None, 0.5), (7, 0.5), (float("nan"), 0.5)]
)
def test_a_sitemaps_priority_counts_if_it_is_in_range(declared, priority):
    assert sitemap_priority("https://example.com/a", declared) == priority


def test_the_home_page_is_first_whatever_the_sitemap_says():
    assert sitemap_priority("https://example.com/", 0.1) == 1.0
