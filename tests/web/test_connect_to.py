"""An organisation's `connect_to` is bounded as its `resolve` is."""

from tests.support.site import Site


def test_it_needs_the_right_to_resolve(tenant, site):
    body = {"target": site.url, "connect_to": f"::{site.domain}"}
    refused = tenant().post("/v1/jobs", json=body)
    assert (refused.status_code, "connect_to" in refused.text) == (403, True)


def test_it_reaches_only_the_allowed_networks(tenant, bee, site):
    api = tenant(allow_resolve=True)

    def run(place):
        body = {"target": site.url, "cooldown": 0, "connect_to": f"::{place.domain}"}
        return bee.job(api.post("/v1/jobs", json=body).json()["id"]).wait(60)

    with Site() as allowed, Site(address=("127.0.0.2", 0)) as private:
        allowed.add_pages(1)
        assert run(allowed).tasks["completed"] == 1
        assert "BEE_ALLOW_NETWORKS" in run(private).reason
        assert private.requests == site.requests == []
