import pytest

from bee.cache import purge_apis
from bee.cache.purges import Purge, PurgeAccount
from tests.support.site import Reply

pytestmark = pytest.mark.unit


def test_fastly_is_told_the_url_byte_for_byte_as_that_is_its_cache_key(site):
    site.fallback = lambda _: Reply('{"status": "ok"}')
    account = PurgeAccount(api=f"{site.url}/v1", token="token")
    targets = ["/caf%c3%a9/", "/%7Eann", "/[id]?a[]=1&b={c}|d", "/100%", "/a?", "//a%2Fb"]
    for target in targets:
        purge_apis.purge(Purge.FASTLY, account, [f"https://shop.test{target}"], has_assets=False)
    assert [seen.path for seen in site.requests] == [f"/v1/purge/shop.test{t}" for t in targets]
