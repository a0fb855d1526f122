import pytest

from bee.discovery.found import Kind
from bee.http.failures import fetch_failure, retry_after, status_failure
from bee.http.messages import Fault, FetchError
from bee.jobs.retry import after_failure, backoff
from bee.jobs.tasks import Work

pytestmark = pytest.mark.unit

WORK = Work(1, 1, 0, "https://example.test/", Kind.PAGE, 0, 0.5, 0, 0)


def test_back_off_is_30_s_then_2_min_then_8_min_with_jitter():
    assert [backoff(30, failures, 0) for failures in range(3)] == [30, 120, 480]
    assert backoff(30, 0, 1) == 36


@pytest.mark.parametrize(
    ("status", "retried"),
    [(408, True), (429, True), (500, True), (599, True), (404, False), (401, False)],
)
def test_only_passing_statuses_are_retried(status, retried):
    assert status_failure(status).retryable == retried


@pytest.mark.parametrize(
    ("fault", "retried"), [(Fault.TIMEOUT, True), (Fault.DNS, True), (Fault.CERTIFICATE, False)]
)
def test_faults_are_classified_by_type(fault, retried):
    assert fetch_failure(FetchError(fault, "any words"), "").retryable == retried


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("5", 5),
        ("Thu, 01 Jan 1970 00:02:00 GMT", 20),
        ("999999", 3600),
        ("inf", 3600),
        *((junk, 0) for junk in ("-5", "nan", "soon", "", None)),
    ],
)
def test_retry_after_is_seconds_or_a_date_and_at_most_an_hour(header, seconds):
    assert retry_after(header, now=100) == seconds


@pytest.mark.parametrize(
    ("status", "delay", "seconds_left", "expected"),
    [
        (500, 30, None, ("waiting", False)),
        (500, 30, 10, ("failed", True)),
        (500, None, None, ("failed", True)),
        (404, 30, None, ("failed", False)),
    ],
)
def test_a_task_is_a_dead_letter_when_a_retry_is_due_and_cannot_be_had(
    status, delay, seconds_left, expected
):
    result = after_failure(WORK, status_failure(status), delay, seconds_left, now=0)
    assert (result.status, result.trace is not None) == expected
