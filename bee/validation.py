"""Checks and adapters that options, settings and stored values share."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, cast

from pydantic import AfterValidator, BaseModel, TypeAdapter, ValidationError

_T = TypeVar("_T")


def lazy_adapter(kind: type[_T]) -> TypeAdapter[_T]:
    """Built on first use: each takes milliseconds, and a command needs few of them.

    Pydantic's own `defer_build` cannot be given for a dataclass.
    """
    return cast("TypeAdapter[_T]", _Lazy(kind))


class _Lazy:
    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._adapter: TypeAdapter[Any] | None = None

    def __getattr__(self, name: str) -> Any:
        # Two threads may each build one, which does no harm.
        self._adapter = self._adapter or TypeAdapter(self._kind)
        method = self.__dict__[name] = getattr(self._adapter, name)
        return method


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
