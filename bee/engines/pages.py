"""The HTTP engine: one GET for each grant."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

from bee.discovery.links import find_links, has_links
from bee.engines import visits
from bee.engines.exchange import Exchange
from bee.model.http import Response
from bee.model.limits import MAX_BODY_BYTES, MAX_PARSED_BYTES
from bee.model.states import Engine, TaskStatus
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


@dataclass(frozen=True, slots=True)
class HttpEngine:
    exchange: Exchange
    lanes: Lanes

    def visit(self, briefing: Briefing, grant: Grant) -> Report:
        work = grant.work
        if skip := visits.reason_to_skip(briefing, work):
            return visits.report_of(grant, skip)
        body = Head(MAX_PARSED_BYTES)

        def keep_if_linking(status: int, headers: Mapping[str, str]) -> Head | None:
            linking = has_links(headers.get("content-type", ""), assets=briefing.plan.assets)
            return body if linking and status < 300 else None

        request = briefing.request(
            work.next_url, work.variant, MAX_BODY_BYTES, is_asset=work.kind == Kind.ASSET
        )
        sink = keep_if_linking if wants_links(briefing, work) else None
        answer, feedback = self.exchange.make(
            request, sink, engine=Engine.HTTP, is_repeat=work.failures > 0
        )
        if feedback.pause or body.tell():
            self.lanes.free_lane(grant.ticket, feedback)
            self.exchange.remember_pause(request.url, feedback)
            feedback = UNUSED
        decision = visits.decide(briefing, work, answer)
        finds = None
        if body.tell() and isinstance(answer, Response) and isinstance(decision, Result):
            finds = finds_in(briefing, work, decision, answer, body.getvalue())
        return visits.report_of(grant, decision, finds)._replace(feedback=feedback)


def wants_links(briefing: Briefing, work: Work) -> bool:
    return briefing.plan.assets or work.kind == Kind.CRAWL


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
