"""When a copy counts as replaced, from the answers alone."""

import pytest

from bee.cache import expectations, replacing
from bee.cache.attempts import AttemptState, Replacement
from bee.cache.verdicts import CheckAgain
from bee.discovery.found import Kind
from bee.http.messages import Response
from bee.jobs.specification import JobSpec, Variant
from bee.jobs.tasks import Work
from bee.worker.inspection import Inspection

pytestmark = pytest.mark.unit

NEW, MOMENT = 2, replacing.Moment(now=1000, job_age=10)
VARY = {"vary": "Accept-Encoding"}
REFRESH, PURGE = {"refreshes": True}, {"purge": "http"}


def spec(**options):
    variants = [Variant("desktop", None), Variant("mobile", None)]
    return JobSpec(domain="shop.test", origin="https://shop.test", variants=variants, **options)


def answer(headers):
    return Response(200, headers, 1, 1, 0)


@pytest.mark.parametrize("how", [REFRESH, PURGE])
@pytest.mark.parametrize(
    "headers",
    [
        {"x-cache-status": "MISS"},
        {"x-cache-status": "HIT"},
        {"x-cache": "MISS from squid"},
        {"x-cache": "HIT from squid", "age": "1"},
    ],
)
def test_every_profile_of_a_page_that_varies_waits_for_the_others(how, headers):
    """One that did not could lose its copy to theirs, and would leave them waiting for it."""
    progress = AttemptState(replacement=Replacement(fresh=(NEW,)))
    decision = replacing.review(answer(headers | VARY), NEW, progress, spec(**how), MOMENT)
    assert isinstance(decision, CheckAgain)
    assert decision.progress.replacement.awaits_others_until


@pytest.mark.parametrize(
    ("kind", "flaws"),
    [
        ("text/html", ["--expect", "--reject"]),
        ("text/plain", ["--reject"]),
        ("application/problem+json", ["--reject"]),
        ("application/pdf", []),
    ],
)
def test_an_error_is_rejected_in_any_text_and_a_marker_is_expected_only_in_html(kind, flaws):
    wishes, response = spec(expect=["build-2"], reject=["error"]), answer({"content-type": kind})
    body = Inspection(wishes, Work(0, 0, 0, "https://shop.test/", Kind.PAGE, 0, 0, 0, 0))
    if sink := body.sink(200, response.headers, None):
        sink.write(b"upstream connect error")
    unmet = expectations.unmet(wishes, response, body.found(), saw_it_fetched=True)
    assert [flaw.rpartition("(")[2].rstrip(")") for flaw in unmet] == flaws


@pytest.mark.parametrize(("age", "delay"), [(500, 8), (3, 1.1)])
def test_a_young_copy_is_given_only_the_second_that_its_age_needs_to_grow(age, delay):
    progress = AttemptState(replacement=Replacement(waits=3, last_age=496))
    hit = answer({"cf-cache-status": "HIT", "age": str(age)})
    assert replacing.review(hit, NEW, progress, spec(purge="cloudflare"), MOMENT).delay == delay


@pytest.mark.parametrize(("age", "is_new"), [(14, True), (500, False)])
def test_a_slow_origins_answer_is_new_though_squid_counts_its_time_twice(age, is_new):
    progress = AttemptState(replacement=Replacement(has_refreshed=True, fresh=(NEW,)))
    hit = answer({"x-cache": "HIT from squid", "age": str(age)})
    decision = replacing.review(hit, NEW, progress, spec(**REFRESH), MOMENT)
    assert isinstance(decision, AttemptState) == is_new
