"""Telling a URL that a job has ended, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import sqlalchemy as sa
import structlog

from bee.db import counters, job_views, webhooks
from bee.db.database import Database
from bee.db.savepoints import Locked, impatient
from bee.db.webhooks import Delivery
from bee.errors import Unavailable
from bee.http.client import HttpClient
from bee.model.http import Fault, FetchError, Request, Route
from bee.model.jobs import ReportedJob
from bee.model.urls import canonical
from bee.policy.retry import backoff
from bee.reports.rows import job_as_json
from bee.reports.summaries import summarise
from bee.version import VERSION

_AT_ONCE = 10
_TIMEOUT = 10
_ATTEMPTS = 8
_FIRST_RETRY = 2
"""Then four times longer each time: about three hours in all."""
_MOST_ANSWER_BYTES = 2**20
_log = structlog.get_logger(__name__)


def deliver_due(database: Database, http: HttpClient) -> int:
    """Return how many were tried. One may arrive twice, with the same `webhook-id`."""
    due = database.run(webhooks.claim_due, _AT_ONCE, 6 * _TIMEOUT)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return len(list(pool.map(partial(_deliver, database, http), due)))


def _deliver(database: Database, http: HttpClient, delivery: Delivery) -> None:
    try:
        [job] = database.run(job_views.by_ids, ReportedJob, [delivery.job_id])
        body = json.dumps({"type": "job.ended", "job": job_as_json(summarise(job, {}, None))})
        problem, lasting = _post(http, delivery, body.encode())
    except Unavailable:
        raise
    except Exception as error:
        _log.exception("unexpected error", job=delivery.job_id)
        problem, lasting = f"an error in Bee ({type(error).__name__})", False
    # If a row is locked, the webhook is due again when its lease ends.
    with suppress(Locked):
        database.run(_settle, delivery, problem, lasting or delivery.attempts >= _ATTEMPTS)


def _post(http: HttpClient, delivery: Delivery, body: bytes) -> tuple[str | None, bool]:
    """What went wrong, if anything, and whether trying again is pointless."""
    event, now = f"{delivery.job_id}-{delivery.ended_at.timestamp():.0f}", f"{time.time():.0f}"
    key = base64.b64decode(delivery.secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{event}.{now}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Bee/{VERSION}",
        "webhook-id": event,
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    networks = delivery.allowed_networks
    route = Route(allowed_networks=None if networks is None else tuple(networks))
    request = Request(
        canonical(delivery.url), headers, route, _TIMEOUT, _MOST_ANSWER_BYTES, "POST", body
    )
    try:
        status = http.fetch(request).status
    except FetchError as error:
        return str(error), error.fault == Fault.FORBIDDEN_ADDRESS
    return None if 200 <= status < 300 else f"HTTP {status}", False


def _settle(connection: sa.Connection, delivery: Delivery, problem: str | None, last: bool) -> None:
    again = backoff(_FIRST_RETRY, delivery.attempts - 1, 0) if problem and not last else None
    with impatient(connection):
        if problem and last:
            with counters.locked(connection, [delivery.job_id]) as locked:
                for counts in locked.values():
                    counts.note(f"The webhook was not delivered: {problem}.")
        webhooks.settle(connection, delivery, again)
