"""Delivering a job's end or a site's alert. Webhooks follow the Standard Webhooks specification."""

import base64
import hmac
import json
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import chain
from typing import NamedTuple

import sqlalchemy as sa
import structlog

from bee.db.database import Database
from bee.db.savepoints import LockTimeout, impatient
from bee.errors import Unavailable
from bee.findings import FindingKind
from bee.http.client import HttpClient
from bee.http.failures import retry_after
from bee.http.messages import Fault, FetchError, Request, Route
from bee.jobs import counters, job_views, webhooks
from bee.jobs.retry import backoff
from bee.jobs.webhooks import Delivery
from bee.reports.causes import job_with_causes
from bee.reports.summaries import summarise
from bee.reports.views import ReportedJob
from bee.sites import alert_rows, messages, notify, receivers
from bee.sites.alert_rows import Alert
from bee.text import for_a_chat, storable
from bee.urls import canonical
from bee.version import VERSION

_AT_ONCE = 10
_TIMEOUT = 10
_ATTEMPTS = 8
_FIRST_RETRY = 2
"""Each later retry waits four times longer: about three hours in all."""
_MOST_ANSWER_BYTES = 2**20
_log = structlog.get_logger(__name__)


class _Receiver(NamedTuple):
    organisation_id: int
    url: str
    secret: str
    allowed_networks: list[str] | None = None


class _Failure(NamedTuple):
    problem: str
    is_lasting: bool = False
    wait: float = 0
    """What Retry-After asks for."""


_GONE = _Failure("HTTP 410, so Bee sends it nothing for a day", is_lasting=True)


def deliver_due(database: Database, http: HttpClient) -> int:
    """Return how many were tried. One may arrive twice, with the same `webhook-id`."""
    ends = database.run(webhooks.claim_due, _AT_ONCE, 6 * _TIMEOUT)
    news = database.run(alert_rows.claim_due, _AT_ONCE, 6 * _TIMEOUT)
    with ThreadPoolExecutor(2 * _AT_ONCE) as pool:
        tried = chain(
            pool.map(partial(_deliver, database, http), ends),
            pool.map(partial(_deliver_alert, database, http), news),
        )
        return len(list(tried))


def _deliver(database: Database, http: HttpClient, delivery: Delivery) -> None:
    to = _Receiver(
        delivery.organisation_id, delivery.url, delivery.secret, delivery.allowed_networks
    )
    try:
        [job] = database.run(job_views.by_ids, ReportedJob, [delivery.job_id])
        summary = summarise(job, {}, None)
        body = {"type": "job.ended", "text": messages.of_ended_job(summary)}
        whole = json.dumps(body | database.run(job_with_causes, summary)).encode()
        event = f"{delivery.job_id}-{delivery.ended_at.timestamp():.0f}"
        failure = _attempt(database, to, partial(_post, http, to, event, whole))
    except Unavailable:
        raise
    except Exception as error:
        _log.exception("unexpected error", job=delivery.job_id)
        failure = _Failure(f"an error in Bee ({type(error).__name__})")
    # If a row is locked, the webhook is due again when its lease ends.
    with suppress(LockTimeout):
        database.run(_settle, delivery, failure)


def _deliver_alert(database: Database, http: HttpClient, alert: Alert) -> None:
    failure = None
    if alert.url:
        to, body = _Receiver(alert.organisation_id, alert.url, alert.secret), alert.body.encode()
        post = partial(_post, http, to, f"alert-{sha256(body).hexdigest()[:20]}", body)
        failure = _attempt(database, to, partial(_notify, to, alert) if alert.receiver else post)
    if failure:
        cause = failure.problem
        _log.warning("alert not delivered", site=alert.site, attempt=alert.attempts, cause=cause)
    database.run(alert_rows.settle, alert.id, _retry_in(failure, alert.attempts))


def _attempt(
    database: Database, to: _Receiver, send: Callable[[], _Failure | None]
) -> _Failure | None:
    if database.run(receivers.is_gone, to.organisation_id, to.url):
        return _GONE
    failure = send()
    problem = failure and storable(failure.problem)
    database.run(receivers.note, to.organisation_id, to.url, problem, failure == _GONE)
    return failure


def _notify(to: _Receiver, alert: Alert) -> _Failure | None:
    body = json.loads(alert.body)
    # One title for both kinds, by which a pager can match a recovery with its incident.
    title, is_warm = f"Bee: {for_a_chat(alert.site)}", body["type"] == "site.warm"
    problem = notify.send(to.url, title, body["text"], is_good_news=is_warm)
    return _GONE if problem == "HTTP 410" else _Failure(problem) if problem else None


def _post(http: HttpClient, to: _Receiver, event: str, body: bytes) -> _Failure | None:
    now, key = f"{time.time():.0f}", base64.b64decode(to.secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{event}.{now}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Bee/{VERSION}",
        "webhook-id": event,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    networks = to.allowed_networks
    route = Route(allowed_networks=None if networks is None else tuple(networks))
    request = Request(canonical(to.url), headers, route, _TIMEOUT, _MOST_ANSWER_BYTES, "POST", body)
    try:
        answer = http.fetch(request)
    except FetchError as error:
        return _Failure(str(error), is_lasting=error.fault == Fault.FORBIDDEN_ADDRESS)
    if 200 <= answer.status < 300:
        return None
    wait = retry_after(answer.headers.get("retry-after"), time.time())
    return _GONE if answer.status == 410 else _Failure(f"HTTP {answer.status}", wait=wait)


def _retry_in(failure: _Failure | None, attempts: int) -> float | None:
    if not failure or failure.is_lasting or attempts >= _ATTEMPTS:
        return None
    return backoff(max(_FIRST_RETRY * 4 ** (attempts - 1), failure.wait), 0, random.random())


def _settle(connection: sa.Connection, delivery: Delivery, failure: _Failure | None) -> None:
    again = _retry_in(failure, delivery.attempts)
    with impatient(connection):
        if failure and again is None:
            kind = FindingKind.WEBHOOK_FAILED
            counters.set_finding(connection, delivery.job_id, kind, failure.problem)
        webhooks.settle(connection, delivery, again)
