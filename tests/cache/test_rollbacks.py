"""A release that is deployed again, after another."""

import pytest

from bee import InvalidInput
from tests.support.releases import REFRESH, Origin, refreshed_nginx


def test_a_key_does_not_pass_a_release_that_has_since_been_replaced(bee, site, running):
    origin, cache = Origin(site, pages=2), running(refreshed_nginx(site.url))

    def deploy(release):
        origin.release, text = release, f"build-{release}"
        pages = [cache.url + path for path in origin.paths]
        options = {"refresh_header": REFRESH, "expect": text, "min_warm": 100}
        return bee.warm(page=pages, idempotency_key=text, **options).wait(120)

    first = deploy(1)
    assert deploy(1).id == first.id
    assert deploy(2).gate_passed
    with pytest.raises(InvalidInput, match="another release"):
        deploy(1)
    assert origin.releases_at(cache) == {2}
