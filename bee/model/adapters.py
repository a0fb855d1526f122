"""Checking and writing the values that are no pydantic models."""

from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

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
