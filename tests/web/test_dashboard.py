import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.markup import links
from tests.support.site import Reply
from tests.support.web import Client, serving

expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


def test_an_operator_makes_a_job_watches_it_and_retries_a_dead_letter(page, api_url, bee, site):
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    site.serve("/", links("/missing"), headers={"Vary": "<img src=x>"}, delay=1)
    page.goto(api_url)
    page.get_by_label("Site, sitemap or page").fill("http://")
    page.get_by_role("button", name="Warm").click()
    expect(page.get_by_role("alert")).to_contain_text("not a site or a URL")
    page.get_by_label("Site, sitemap or page").fill(site.url)
    page.get_by_label("Tier", exact=False).first.select_option("high")
    page.get_by_role("button", name="Warm").click()
    expect(page.locator(".job", has_text=site.domain)).to_contain_text("high · default · completed")
    page.get_by_role("link", name=site.domain).click()
    expect(page.locator("section", has_text="Broken links")).to_contain_text("/missing")
    assert page.locator("img").count() == 0

    answers = [Reply(), Reply(), Reply("", 500)]
    site.serve_with("/down", lambda _: answers.pop())
    job = bee.warm(page=f"{site.url}/down", retries=0)
    job.wait(60)
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(api_url)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.locator(".letter", has_text=f"{site.url}/down").get_by_role("button").click()
    expect(page.locator(".letter", has_text=f"{site.url}/down")).to_have_count(0)
    assert job.wait(60).tasks["completed"] == 1
    assert (errors, [url for url in requested if not url.startswith(api_url)]) == ([], [])


def test_foreign_hosts_and_cross_site_forms_are_refused(api_url, bee):
    visitor, before = Client(api_url), [job.id for job in bee.jobs(1)]
    token = re.search('name="token" value="(.+?)"', visitor.get("/").text)[1]
    assert visitor.get("/", headers={"Host": "rebound.test"}).status_code == 400
    for given, headers in (
        ("", {}),
        (token, {"Origin": "http://other.test"}),
        (token, {"Sec-Fetch-Site": "same-site"}),
    ):
        form = {"target": "http://127.0.0.1:1", "token": given}
        assert visitor.post("/jobs", data=form, headers=headers).status_code == 403
    assert [job.id for job in bee.jobs(1)] == before


def test_a_login_guards_the_dashboard(fleet):
    with serving(fleet, "api", login="admin:sesame", allowed_hosts="bee.test") as url:
        logins = (None, ("admin", "wrong"), ("admin", "sesame"))
        got = [Client(url).get("/", auth=auth, headers={"Host": "bee.test"}) for auth in logins]
    assert [answer.status_code for answer in got] == [401, 401, 200]
