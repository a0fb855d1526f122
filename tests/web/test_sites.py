"""The sites' pages, in Chromium and by keyboard."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from bee.sites import history
from bee.sites.history import Entry
from bee.web.dashboard.wording import for_the_page
from tests.support.browsing import fits_a_phone, violations
from tests.support.releases import REFRESH, refreshed_nginx
from tests.support.site import Reply
from tests.support.waiting import eventually
from tests.support.web import serving

LONG = {"Cache-Control": "max-age=3600"}


def press(page, name):
    """Tab to the control of that name, and use it."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent.trim()") == name:
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    pytest.fail(f"No Tab reaches {name}.")


def test_an_operator_finds_the_worst_site_and_steers_it_by_keyboard(
    page, own_fleet, agency_of, make_site, running
):
    fleet, good, bad, hook = own_fleet(), make_site(), make_site(), make_site()
    fleet.start_beat(), fleet.start_worker()
    good.fallback = lambda seen: Reply(seen.path, headers=LONG)
    bad.serve("/a", headers={"X-Cache-Status": "HIT"})
    url = running(refreshed_nginx(good.url)).url
    agency_of(fleet).apply(
        shop={"page": [f"{url}/a", f"{url}/b"], "keep": True, "refresh_header": REFRESH},
        blog={"page": [f"{bad.url}/a", f"{bad.url}/<img>"], "every": 3600, "webhook": hook.url},
        docs={"target": "docs.test", "cron": "0 4 29 2 *"},
    )
    now = datetime.now(UTC)
    cold = [Entry("shop", now - timedelta(minutes=n), 60, 0, 0) for n in range(120, 240)]
    fleet.database.run(history.add, cold)
    with serving(fleet, "api") as api:
        page.goto(api)
        states = [re.compile(f"^{name}") for name in ("blog cold", "docs unknown", "shop warm")]
        expect(page.locator(".site h2")).to_have_text(states)
        expect(page.locator(".site").first).to_contain_text("1 page fails: HTTP 404")
        assert (fits_a_phone(page), violations(page)) == (True, [])

        press(page, "blog")
        expect(page.locator("#cold")).to_contain_text("/%3Cimg%3E")
        expect(page.locator("#now")).to_contain_text("Deliveries to the webhook at 127.0.0.1")
        press(page, "Pause")
        expect(page.locator("h1")).to_have_text("blog paused")
        press(page, "Resume")
        bad.fallback = lambda _: Reply(headers={"X-Cache-Status": "HIT"})
        press(page, "Check now")
        expect(page.locator("h1")).to_have_text("blog warm")

        page.goto(f"{api}/sites/shop")
        expect(page.locator("#facts tr", has_text="A campaign link")).to_contain_text("miss")
        page.get_by_text("Configuration to paste").click()
        expect(page.locator("pre")).to_contain_text("proxy_cache_key")
        expect(page.locator("#chart canvas")).to_be_visible()
        assert (fits_a_phone(page), violations(page)) == (True, [])
        page.locator("#chart").focus()
        for keys, value in (
            (["ArrowLeft", "Shift+ArrowLeft"], "no figure"),
            (["Shift+ArrowLeft"] * 2, "0%"),
        ):
            for key in keys:
                page.keyboard.press(key)
            expect(page.locator(".u-series", has_text="Mean").locator("td")).to_have_text(value)
        page.get_by_label("Refresh an edited page").fill("http://other.test/")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("is not a page of shop")
        checked = fleet.client().sites("shop")[0].checked_at
        press(page, "Week"), press(page, "Check now")
        eventually(lambda: fleet.client().sites("shop")[0].checked_at > checked)
        page.get_by_label("Refresh an edited page").fill("/a")
        page.keyboard.press("Enter")
        expect(page.locator("#job-rows .completed")).to_be_visible()
        for path in ("/jobs", "/fleet"):
            page.goto(api + path)
            assert violations(page) == []


def test_an_organisation_sees_only_its_own_sites_and_cannot_set_notify(tenant, site):
    site.serve("/", headers={"X-Cache-Status": "HIT"})
    own, other = tenant(), tenant()
    job = own.post("/v1/jobs", json={"page": [site.url], "keep": True}).json()
    [found] = own.get("/v1/sites").json()["sites"]
    assert (found["job_id"], found["mode"], found["name"]) == (job["id"], "keep", None)
    assert own.get(f"/v1/sites?name={site.domain}").json()["sites"][0]["history"]["day"]
    assert other.get("/v1/sites").json() == {"sites": []}
    assert other.get(f"/v1/sites?name={site.domain}").status_code == 404
    refused = own.post("/v1/jobs", json={"page": [site.url], "notify": ["json://a.test"]})
    assert refused.status_code == 422


@pytest.mark.unit
def test_a_sentence_is_worded_for_the_page():
    worded = for_the_page("<b> Mend it, or pass --ignore-robots, or run `bee warm --site a`.")
    assert worded == (
        "&lt;b&gt; Mend it, or set <code>ignore_robots</code>, or run "
        "<code>bee warm --site a</code>."
    )
