"""Alerts through Apprise, and receivers that refuse."""

import json
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.text import for_a_chat
from tests.support.site import Reply
from tests.support.waiting import eventually

HIT = {"X-Cache-Status": "HIT"}
LOUD = "/@everyone/*a*_b_/<!channel>"


def test_each_receiver_gets_one_message_and_one_that_fails_is_shown(
    own_fleet, agency_of, site, make_site
):
    fleet, chat, broken, gone = own_fleet(), make_site(), make_site(), make_site()
    fleet.start_beat(), fleet.start_worker()
    agency = agency_of(fleet)
    chat.fallback, site.fallback = lambda _: Reply(), lambda _: Reply(status=404)
    broken.fallback, gone.fallback = lambda _: Reply(status=403), lambda _: Reply(status=410)
    notify = [f"json://{chat.domain}/", f"json://{broken.domain}/secret-token"]
    blog = {"page": site.url + LOUD, "every": 1, "min_warm": 50, "webhook": gone.url}
    agency.apply(blog=blog | {"notify": notify})

    def received():
        agency.run("maintain", "alerts")  # Beat would take ten seconds.
        return [json.loads(seen.body) for seen in list(chat.requests)]

    def deliveries():
        checks = json.loads(agency.run("doctor", "--json")[1])["checks"]
        return next(one for one in checks if one["name"] == "deliveries")

    [cold] = eventually(received, 60, 0.2)
    assert (cold["type"], cold["title"]) == ("failure", "Bee: blog")
    assert "1 page fails: HTTP 404" in cold["message"]
    assert not set("@*_<>") & set(cold["message"])
    eventually(lambda: "URL 2 of notify (json://…): HTTP 403" in deliveries()["finding"])
    assert ("HTTP 410" in deliveries()["finding"], deliveries()["ok"]) == (True, False)
    told_gone = len(gone.requests)  # Two deliveries may have been under way at once.
    assert "secret-token" not in agency.run("doctor")[1] + agency.run("sites", "blog", "--json")[1]

    site.fallback, broken.fallback = lambda _: Reply(headers=HIT), lambda _: Reply()
    eventually(lambda: len(received()) == 2, 60, 0.2)
    assert "is warm again: 100% warm" in received()[1]["message"]
    assert len(gone.requests) == told_gone
    agency.apply(blog=blog | {"webhook": chat.url, "notify": notify[:1]})
    assert deliveries()["ok"]


@pytest.mark.long
def test_a_kept_site_that_fails_from_the_start_alerts_before_its_retries_end(
    own_fleet, agency_of, site, make_site
):
    fleet, chat = own_fleet(alert_seconds=1), make_site()
    fleet.start_beat(), fleet.start_worker()
    site.serve("/a", status=500), chat.serve("/")
    shop = {"page": f"{site.url}/a", "keep": True, "notify": f"json://{chat.domain}/"}
    job = agency_of(fleet).apply(shop=shop)["shop"]["job_id"]
    [alert] = eventually(lambda: list(chat.requests), 60)
    assert (b"HTTP 500" in alert.body, fleet.client().job(job).status().kept_since) == (True, None)
    assert fleet.client().sites()[0].checked_at


@pytest.mark.long
def test_a_webhook_waits_for_retry_after(own_fleet, site, make_site):
    fleet, hook = own_fleet(), make_site()
    fleet.start_beat(), fleet.start_worker()
    refusals = [Reply(status=429, headers={"Retry-After": "6"})]
    hook.fallback = lambda _: refusals.pop() if refusals else Reply()
    site.serve("/", headers=HIT)
    fleet.client().warm(page=site.url, webhook=hook.url)
    eventually(lambda: len(hook.requests) == 2, 60)
    assert hook.requests[1].started - hook.requests[0].started >= 6
    assert json.loads(hook.requests[1].body)["text"].endswith("with 1 of 1 proven warm.")


def test_a_bad_notify_is_refused_without_showing_it(agency, monkeypatch):
    agency.write(blog={"target": "a.test", "every": 9, "notify": ["json://a.test", "no://token"]})
    status, _, errors = agency.run("apply")
    assert (status, "key notify: URL 2 is not" in errors, "token" in errors) == (2, True, False)
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert "pip install '.[notify]'" in agency.run("apply")[2]


@pytest.mark.unit
@given(st.lists(st.sampled_from([*"<>@*_~`[]()|#:&;!\\\n a1", "http://a.test/", "here"])))
def test_no_text_mentions_or_formats_in_a_chat(parts):
    line = for_a_chat("".join(parts))
    assert not re.search(r"[<>@*~`\[\]|#\\\n]|\b_|_\b|__|:\w+:", line)


@pytest.mark.unit
def test_a_url_in_a_chat_still_leads_to_its_page():
    line = for_a_chat("`proxy_cache` at http://a.test:81/a_b?c=d&e=* http://a.test:81: down")
    assert line == "“proxy_cache” at http://a.test:81/a%5Fb?c=d&e=%2A http://a.test:81: down"
