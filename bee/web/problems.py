"""Errors as HTTP answers. None repeats the request's values, which may hold credentials."""

import json
from collections.abc import Callable
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from bee.errors import BeeError, InvalidInput, NotAllowed, NotFound, RateLimited


def status_of(error: BeeError) -> int:
    if isinstance(error, NotAllowed):
        return 403
    if isinstance(error, InvalidInput):
        # With no field at fault, it is the state of the thing that forbids it.
        return 422 if error.field else 409
    return 404 if isinstance(error, NotFound) else 429 if isinstance(error, RateLimited) else 503


def answer_errors(app: FastAPI, page: Callable[..., Response]) -> None:
    """A browser gets a `page`, unless it asks the API."""

    def problem(request: Request, status: int, message: str, field: str | None = None) -> Response:
        wants_a_page = "text/html" in request.headers.get("accept", "")
        if wants_a_page and not request.scope["path"].startswith("/v1"):
            heading = HTTPStatus(status).phrase.capitalize()
            return page(request, "error.html", status, heading=heading, message=message)
        body = json.dumps({"error": message, "field": field})
        return Response(body, status, media_type="application/json")

    @app.exception_handler(BeeError)
    def bee_error(request: Request, error: BeeError) -> Response:
        status = status_of(error)
        # The cause names the operator's servers; /health and `bee doctor` tell the operator.
        message = "Bee cannot work just now: try again later." if status == 503 else str(error)
        response = problem(request, status, message, getattr(error, "field", None))
        if isinstance(error, RateLimited):
            response.headers["Retry-After"] = str(error.retry_after)
        return response

    @app.exception_handler(RequestValidationError)
    def invalid_request(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        field = [part for part in first["loc"][:2] if isinstance(part, str)][-1]
        return problem(
            request, 422, f"{field}: {first['msg'].removeprefix('Value error, ')}.", field
        )

    @app.exception_handler(HTTPException)
    def refusal(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, RecursionError | ValueError):
            # FastAPI makes 400 of JSON that is nested too deep, or is not UTF-8.
            return problem(request, 422, "body: JSON decode error.", "body")
        response = problem(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
