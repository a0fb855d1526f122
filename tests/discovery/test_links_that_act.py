import pytest

from bee.discovery.actions import is_action, without_session

pytestmark = pytest.mark.unit

SITE = "https://example.com"
ID = "0a1b2c3d4e5f60718293a4b5c6d7e8f9"


@pytest.mark.parametrize(
    "target",
    [
        "/logout",
        "/en/users/sign_out/",
        "/Account/LogOff.aspx",
        "/?action=logout",
        "/shop/?add-to-cart=12",
        "/cart/?remove_item=ab&_wpnonce=1",
        "/my-account/customer-logout/",
        "/?wc-ajax=get_refreshed_fragments",
        "/post/?replytocom=5",
        "/blog/wp-login.php?redirect_to=x",
        "/wp-admin/",
        "/wp-json/wp/v2/posts/1",
        "/xmlrpc.php?rsd",
        "/cart?add=1&id_product=4&token=abc",
        "/panier?delete=1&id_product=4",
        "/index.php?mylogout",
        "/checkout/cart/add/uenc/aHR0/product/4/",
        "/catalog/product_compare/add/product/4/",
        "/wishlist/index/add/product/4/",
        "/customer/account/logout/",
        "/cart/change?line=1&quantity=0",
        "/cart/123456:1,789:2",
        "/index.php?route=account%2Flogout",
        "/?q=user/logout",
        "/flag/flag/bookmark/4?destination=a&token=abc",
        "/comment/reply/node/4/comment",
        "/w/index.php?title=A&action=edit",
        "/w/index.php?title=Special%3AUserLogout",
        "/wiki/Special:Random",
        "/cdn-cgi/l/email-protection",
    ],
)
def test_these_act_or_are_no_page(target):
    assert is_action(SITE + target)


@pytest.mark.parametrize(
    "target",
    [
        "/blog/how-to-logout",
        "/docs/logout/overview",
        "/icons/logout.svg",
        "/icons/cart/add.svg",
        "/docs/api/logout.html",
        "/search?q=logout",
        "/search?q=add-to-cart",
        "/cart",
        "/golf-cart/add",
        "/index.php?action=view&id=4",
        "/films?genre=action",
        "/calculator?add=1",
        "/photo.jpg?token=abc",
        "/wp-admin-tips/",
        "/wiki/Special_relativity",
        "/cdn-cgi/image/width=80/a.jpg",
    ],
)
def test_these_are_ordinary(target):
    assert not is_action(SITE + target)


@pytest.mark.parametrize(
    ("target", "clean"),
    [
        ("/a?PHPSESSID=x", "/a"),
        (f"/a?b=%7e&osCsid={ID}&a", "/a?b=%7e&a"),
        (f"/a?zenid={ID}&b=1", "/a?b=1"),
        (f"/a;JSESSIONID={ID}.n1?b=1", "/a?b=1"),
        (f"/a?SID={ID}", "/a"),
        ("/a?CFID=12&CFTOKEN=34", "/a"),
        ("/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "/a.aspx"),
    ],
)
def test_only_the_session_id_is_dropped(target, clean):
    assert without_session(SITE + target) == SITE + clean


@pytest.mark.parametrize(
    "target",
    [
        "/?",
        "/a;v=1",
        "/?sid=3",
        "/?sid=20240131123456789012345",
        "/?session=opening-keynote-of-2024",
        f"/?id={ID}",
        f"/signed.jpg?s={ID}",
        "/?cfid=3",
        "/?q=PHPSESSID",
    ],
)
def test_a_page_keeps_an_id_of_its_own(target):
    assert without_session(SITE + target) == SITE + target
