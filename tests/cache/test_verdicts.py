import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.cache import causes
from bee.cache.attempts import AttemptState
from bee.cache.causes import Reason
from bee.cache.profiles import check_headers
from bee.cache.verdicts import MAX_CHECKS, CheckAgain, judge
from bee.http.messages import Response

pytestmark = pytest.mark.unit

HIT, MISS, STALE, REVALIDATED, DYNAMIC = (
    {"cf-cache-status": word} for word in ("HIT", "MISS", "STALE", "REVALIDATED", "DYNAMIC")
)
COOKIE, BY_AGENT = {"set-cookie": "a=b"}, {"vary": "User-Agent"}
FRESH, PRIVATE, EXPIRED = ({"cache-control": c} for c in ("max-age=60", "private", "max-age=0"))
VARNISH_HIT, VARNISH_MISS, SQUID_HIT = {"x-varnish": "5 3"}, {"x-varnish": "5"}, {"x-cache": "HIT"}
WARM = ("warmed", "already_warm")


def aged(headers, *ages):
    return [headers | ({} if age is None else {"age": str(age)}) for age in ages]


def verdict(answers, verify=True, ttfb_ms=1, progress=None):
    """The result, which must come with the last answer and no sooner."""
    for number, headers in enumerate(answers, 1):
        decision = judge(Response(200, headers, ttfb_ms, 100 * number, 0), progress, verify)
        assert isinstance(decision, CheckAgain) == (number < len(answers))
        progress = getattr(decision, "progress", None)
    return decision


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([HIT], ("already_warm", None, 100)),
        ([MISS, HIT], ("warmed", 100, 200)),
        ([STALE, STALE, HIT], ("warmed", 100, 300)),
        ([REVALIDATED, HIT], ("warmed", 100, 200)),
        ([MISS, MISS, MISS], ("not_warming", 100, None)),
        ([STALE, STALE, STALE], ("not_warming", 100, None)),
        ([REVALIDATED] * 3, ("not_warming", 100, None)),
        ([MISS | COOKIE, MISS | COOKIE], ("uncacheable", 100, None)),
        ([MISS | COOKIE, HIT], ("warmed", 100, 200)),
        ([DYNAMIC, DYNAMIC], ("uncacheable", 100, None)),
        ([{}, {}], ("unknown", 100, None)),
    ],
)
def test_only_a_fresh_hit_is_warm_and_only_what_was_measured_has_a_time(answers, expected):
    result = verdict(answers)
    assert (result.cache, result.cold_ms, result.warm_ms) == expected


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        pytest.param(aged({}, 0, 2), "warmed", id="grows"),
        pytest.param(aged({}, 50, 52), "already_warm", id="was old, and grows"),
        pytest.param(aged({}, 0, 1), "unknown", id="rounding"),
        pytest.param(aged({"vary": "Accept"}, 0, 0, 2), "warmed", id="stored by the check"),
        pytest.param(aged({"vary": "Accept"}, None, None), "unknown", id="Vary alone is no sign"),
        pytest.param(aged(PRIVATE, 30, 30), "uncacheable", id="the origin's own"),
        pytest.param(aged(FRESH, None, 0), "warmed", id="appears"),
        pytest.param(aged({}, None, 0, 2), "warmed", id="appears with no lifetime, and grows"),
        pytest.param(aged(EXPIRED, None, 0, 0), "uncacheable", id="appears on revalidation"),
        pytest.param(aged(VARNISH_MISS, 0, 0, 2), "warmed", id="a replayed miss"),
        pytest.param(aged(SQUID_HIT | EXPIRED, 0, 0, 0), "uncacheable", id="Squid revalidates"),
        pytest.param(aged(SQUID_HIT, 0, 0, 1), "not_warming", id="and with no lifetime"),
        pytest.param(aged(VARNISH_HIT | FRESH, 65, 2), "warmed", id="grace, then replaced"),
        pytest.param(aged(VARNISH_HIT | EXPIRED, 65, 67), "already_warm", id="its own lifetime"),
        pytest.param(aged(VARNISH_HIT | EXPIRED, 65, 2, 4), "warmed", id="that, and replaced"),
    ],
)
def test_age_decides_where_a_status_is_missing_or_doubtful(answers, expected):
    assert verdict(answers).cache == expected


def test_the_age_that_a_slow_answer_gains_proves_nothing():
    assert verdict(aged(PRIVATE, 2, 5), ttfb_ms=2200).cache == "uncacheable"


def test_a_copy_for_bees_own_user_agent_is_not_warm():
    assert verdict([HIT | BY_AGENT, MISS | BY_AGENT]).reason == "Vary: User-Agent"
    assert verdict([HIT | BY_AGENT, HIT | BY_AGENT]).cache == "already_warm"
    assert verdict([HIT | BY_AGENT], verify=False).cache == "unverified"


@pytest.mark.parametrize("agent", ["Mozilla/5.0 Chrome/156.0.0.0 Mobile Safari/537.36", "Mobile"])
def test_each_other_agent_is_new_and_of_the_same_device(agent):
    others = {check_headers(AttemptState(other_agent=True), agent, n)["User-Agent"] for n in (1, 2)}
    assert len(others - {agent}) == 2
    assert all("Mobile" in other for other in others)


@pytest.mark.parametrize(("server", "sent"), [("AkamaiGHost", ["Pragma"]), ("nginx", [])])
def test_only_akamai_is_asked_for_its_status(server, sent):
    check = judge(Response(200, {"server": server}, 1, 1, 0), None, True)
    assert list(check_headers(check.progress, "", 0)) == sent


def test_an_inner_cache_that_holds_the_page_is_named():
    assert verdict([DYNAMIC | {"x-vercel-cache": "HIT"}]).reason.endswith("X-Vercel-Cache: HIT")
    assert verdict([MISS | VARNISH_HIT] * 2).reason.endswith("X-Varnish: a hit")
    assert verdict([MISS | VARNISH_HIT, HIT | VARNISH_HIT]).reason is None
    assert verdict([MISS | {"x-nextjs-cache": "HIT"}] * 3).cache == "not_warming"


def test_without_checks_a_miss_or_a_bare_age_is_unverified():
    assert verdict([MISS], verify=False).cache == "unverified"
    assert verdict(aged({}, 30), verify=False).cache == "unverified"


def test_a_page_that_an_earlier_release_saw_cold_is_not_already_warm():
    assert verdict([HIT], progress=AttemptState(misses=1, cold_ms=7)).cold_ms == 7


def test_an_uncacheable_page_names_its_cause():
    assert verdict([{"cache-control": "no-store"}] * 2).reason == "no-store"


@given(
    status=st.sampled_from([{}, MISS, DYNAMIC, REVALIDATED, VARNISH_MISS, SQUID_HIT | EXPIRED]),
    headers=st.sampled_from([{}, PRIVATE, EXPIRED, COOKIE, BY_AGENT]),
    own_age=st.integers(0, 100),
    answers=st.lists(st.tuples(st.floats(0, 30), st.floats(0, 1)), min_size=3, max_size=3),
)
def test_answers_that_all_come_from_the_origin_are_never_warm(status, headers, own_age, answers):
    """Each has the origin's own Age, and any part of what a cache may add for the time it took."""
    progress = None
    for seconds, part in answers[: MAX_CHECKS + 1]:
        age = {"age": str(own_age + int(part * (2 * seconds + 1)))}
        decision = judge(
            Response(200, status | headers | age, seconds * 1000, 0, 0), progress, True
        )
        if not isinstance(decision, CheckAgain):
            break
        progress = getattr(decision, "progress", None)
    assert decision.cache not in WARM


@pytest.mark.parametrize("header", ["x-drupal-cache", "x-some-plugin-cache"])
def test_what_may_be_an_applications_hit_does_not_make_up_for_a_proxys_miss(header):
    answer = {header: "HIT", "x-cache-status": "MISS"} | PRIVATE
    assert verdict([answer, answer]).cache == "uncacheable"


def test_the_advice_for_a_lasting_miss_allows_for_a_silent_cache_in_front():
    result = verdict([VARNISH_MISS | FRESH] * 3)
    [finding] = causes.findings_of([Reason(result.cache, result.reason, 1, "/")])
    assert "no status header" in finding.remedy
