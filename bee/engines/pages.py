"""The HTTP engine: one GET for each grant."""

import io
from collections.abc import Mapping

from bee.discovery.links import find_links, has_links
from bee.engines import visits
from bee.engines.exchange import Exchange
from bee.model.http import FetchError, Response
from bee.model.limits import MAX_BODY_BYTES, MAX_PARSED_BYTES
from bee.model.states import TaskStatus
from bee.model.work import Finds, Kind, Result, Work
from bee.scheduling.briefings import Briefing
from bee.scheduling.lanes import UNUSED, Grant, Lanes, Report


class Head(io.BytesIO):
    """Keeps the start of a body, and lets the rest go by."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        super().write(data[: self._limit - self.tell()])
        return len(data)


class HttpEngine:
    def __init__(self, exchange: Exchange, lanes: Lanes) -> None:
        self._exchange = exchange
        self._lanes = lanes

    def visit(self, briefing: Briefing, grant: Grant) -> Report:
        work = grant.work
        if skip := visits.reason_to_skip(briefing, work):
            return visits.report_of(grant, skip)
        body = Head(MAX_PARSED_BYTES)
        request = briefing.request_for(work, MAX_BODY_BYTES)
        answer, feedback = self._exchange.make(
            request,
            lambda status, headers: (
                body if self.wants_body(briefing, work, status, headers) else None
            ),
            engine=briefing.engine,
            is_repeat=work.failures > 0,
        )
        if feedback.pause or body.tell():
            # The lane does not wait for parsing, or for the database.
            self._lanes.free_lane(grant.ticket, feedback)
            self._exchange.remember_pause(request.url, feedback)
            feedback = UNUSED
        return self.conclude(briefing, grant, answer, body.getvalue())._replace(feedback=feedback)

    def wants_body(
        self, briefing: Briefing, work: Work, status: int, headers: Mapping[str, str]
    ) -> bool:
        return status < 300 and links_wanted_in(briefing, work, headers)

    def conclude(
        self, briefing: Briefing, grant: Grant, answer: Response | FetchError, body: bytes
    ) -> Report:
        decision = visits.decide(briefing, grant.work, answer)
        finds = None
        if body and isinstance(answer, Response) and isinstance(decision, Result):
            finds = finds_in(briefing, grant.work, decision, answer, body)
        return visits.report_of(grant, decision, finds)


def links_wanted_in(briefing: Briefing, work: Work, headers: Mapping[str, str]) -> bool:
    assets = briefing.plan.assets
    return (assets or work.kind == Kind.CRAWL) and has_links(
        headers.get("content-type", ""), assets=assets
    )


def finds_in(
    briefing: Briefing, work: Work, result: Result, response: Response, body: bytes
) -> Finds | None:
    """Links travel with the result, so that a page is never done while its links are lost."""
    if result.status != TaskStatus.COMPLETED:
        return None
    links = find_links(
        body,
        work.next_url,
        response.headers.get("content-type", ""),
        pages=work.kind == Kind.CRAWL,
        assets=briefing.plan.assets,
    )
    return visits.sort_links(briefing, work, links)
