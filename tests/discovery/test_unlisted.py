import pytest

from bee.discovery.unlisted import is_a_page

pytestmark = pytest.mark.unit


@pytest.mark.parametrize(
    ("link", "linked_from", "is_taken"),
    [
        ("/blog/?tag=a", "/post/", True),
        ("/blog/?tag=a&page=2", "/blog/?tag=a", True),
        ("/?tag=a", "/", True),
        ("/blog/?tag=a&tag=b", "/blog/?tag=a", False),
        ("/shop/?tag=a&colour=red", "/shop/", False),
        ("/shop/?colour=red", "/shop/", False),
        ("/?p=7", "/", False),
    ],
)
def test_one_tag_is_an_archive_and_more_is_a_filter(link, linked_from, is_taken):
    assert is_a_page(f"https://a.test{link}", f"https://a.test{linked_from}") == is_taken
