"""Posting a job's end or a site's alert, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import time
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
from bee.http.messages import Fault, FetchError, Request, Route
from bee.jobs import counters, job_views, webhooks
from bee.jobs.retry import backoff
from bee.jobs.webhooks import Delivery
from bee.reports.causes import job_with_causes
from bee.reports.summaries import summarise
from bee.reports.views import ReportedJob
from bee.sites import alert_rows
from bee.sites.alert_rows import Alert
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
    url: str
    secret: str
    allowed_networks: list[str] | None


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
    try:
        [job] = database.run(job_views.by_ids, ReportedJob, [delivery.job_id])
        body = {"type": "job.ended"} | database.run(job_with_causes, summarise(job, {}, None))
        event = f"{delivery.job_id}-{delivery.ended_at.timestamp():.0f}"
        to = _Receiver(delivery.url, delivery.secret, delivery.allowed_networks)
        problem, lasting = _post(http, to, event, json.dumps(body).encode())
    except Unavailable:
        raise
    except Exception as error:
        _log.exception("unexpected error", job=delivery.job_id)
        problem, lasting = f"an error in Bee ({type(error).__name__})", False
    # If a row is locked, the webhook is due again when its lease ends.
    with suppress(LockTimeout):
        database.run(_settle, delivery, problem, lasting or delivery.attempts >= _ATTEMPTS)


def _deliver_alert(database: Database, http: HttpClient, alert: Alert) -> None:
    problem = None
    if alert.url:
        body = alert.body.encode()
        event = f"alert-{sha256(body).hexdigest()[:20]}"
        problem, _ = _post(http, _Receiver(alert.url, alert.secret, None), event, body)
    if problem:
        _log.warning("alert not delivered", site=alert.site, attempt=alert.attempts, cause=problem)
    again = problem and alert.attempts < _ATTEMPTS
    database.run(
        alert_rows.settle, alert.id, backoff(_FIRST_RETRY, alert.attempts - 1, 0) if again else None
    )


def _post(http: HttpClient, to: _Receiver, event: str, body: bytes) -> tuple[str | None, bool]:
    """What went wrong, if anything, and whether trying again is pointless."""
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
        status = http.fetch(request).status
    except FetchError as error:
        return str(error), error.fault == Fault.FORBIDDEN_ADDRESS
    return None if 200 <= status < 300 else f"HTTP {status}", False


def _settle(connection: sa.Connection, delivery: Delivery, problem: str | None, last: bool) -> None:
    again = backoff(_FIRST_RETRY, delivery.attempts - 1, 0) if problem and not last else None
    with impatient(connection):
        if problem and last:
            counters.set_finding(connection, delivery.job_id, FindingKind.WEBHOOK_FAILED, problem)
        webhooks.settle(connection, delivery, again)
