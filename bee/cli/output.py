"""Standard output carries what was asked for. Progress, news and errors go to standard error."""

import json
import logging
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from bee.errors import InvalidInput
from bee.reports.rows import job_as_json
from bee.reports.summary import JobSummary
from bee.text import printable


def show(lines: Iterable[str]) -> None:
    """Write to standard output, for as long as anyone reads it."""
    try:
        _write(lines, sys.stdout)
    except OSError as error:
        _discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise InvalidInput(f"Cannot write to standard output: {error.strerror}.") from None


def show_jobs_as_json(summaries: Iterable[JobSummary], **more: object) -> None:
    show([json.dumps({"jobs": [job_as_json(summary) for summary in summaries], **more})])


def show_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    show([json.dumps(to_jsonable_python(value))])


def say(*lines: str) -> None:
    """Write to standard error. Losing it is no reason to abandon a job."""
    try:
        _write(lines, sys.stderr)
    except OSError:
        _discard(sys.stderr)


def streams_are_one() -> bool:
    """Whether both streams go to one place, where a line sent to each would show twice."""
    return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())


def relay_news() -> None:
    """Show what the library logs for its user, such as a one-off download."""
    logger = logging.getLogger("bee")
    logger.handlers = [_News()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


class _News(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _write(lines: Iterable[str], stream: TextIO) -> None:
    for line in lines:
        stream.write(f"{printable(line)}\n")
    stream.flush()


def _discard(stream: TextIO) -> None:
    # Otherwise Python's own flush at exit fails again, and complains.
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
