import pytest

from bee.model.http import Response
from bee.policy.verdicts import CheckAgain, judge

HIT, MISS, STALE = ({"cf-cache-status": word} for word in ("HIT", "MISS", "STALE"))
COOKIE = {"set-cookie": "a=b"}


def verdict(answers, verify=True):
    """The result, which must come with the last answer and no sooner."""
    progress = None
    for number, headers in enumerate(answers, 1):
        decision = judge(Response(200, headers, 1, 100 * number, 0), progress, verify)
        assert isinstance(decision, CheckAgain) == (number < len(answers))
        progress = decision.progress
    return decision


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([HIT], ("already_warm", None, 100)),
        ([MISS, HIT], ("warmed", 100, 200)),
        ([STALE, STALE, HIT], ("warmed", 100, 300)),
        ([MISS, MISS, MISS], ("not_warming", 100, None)),
        ([STALE, STALE, STALE], ("not_warming", 100, None)),
        ([{}], ("unknown", 100, None)),
        ([{"age": "0"}, {"age": "1"}], ("warmed", 100, 200)),
        ([{"age": "0"}, {"age": "0"}], ("unknown", 100, None)),
        ([MISS | COOKIE, MISS | COOKIE], ("uncacheable", 100, None)),
        ([MISS | COOKIE, HIT], ("warmed", 100, 200)),
        ([{"cf-cache-status": "DYNAMIC"}], ("uncacheable", 100, None)),
    ],
)
def test_only_a_fresh_hit_is_warm_and_only_what_was_measured_has_a_time(answers, expected):
    result = verdict(answers)
    assert (result.cache, result.cold_ms, result.warm_ms) == expected


def test_without_checks_a_miss_is_unverified():
    assert verdict([MISS], verify=False).cache == "unverified"


def test_an_uncacheable_page_names_its_cause():
    assert verdict([{"cache-control": "no-store"}]).reason == "no-store"
