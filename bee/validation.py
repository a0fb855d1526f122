"""Checks that options and settings share."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ValidationError

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e\xa0-\xff]*")
_FRAMING_HEADERS = {"content-length", "transfer-encoding", "upgrade"}


def check_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Refuse what cannot go on the wire. Values may be secrets, so no message repeats one."""
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name may hold only letters, digits and dashes")
        if name.lower() in _FRAMING_HEADERS:
            raise ValueError(f"the {name} header cannot be set")
        if not _HEADER_VALUE.fullmatch(value):
            raise ValueError(f"the value of {name} holds a line break or a non-Latin character")
    return dict(headers)


Headers = Annotated[dict[str, str], AfterValidator(check_headers)]


def first_problem(error: ValidationError, model: type[BaseModel]) -> tuple[str, str]:
    """The dotted key that failed first, and what is wrong with it."""
    problem = error.errors()[0]
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key, model.model_fields, n=1)
        return key, f"no such name; use {close[0]}" if close else "no such name"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if problem["type"] == "enum":
        message += f", not {problem['input']!r}"
    return key, message.rstrip(".")
