"""The shape of a value: its keys or attributes, and the kinds of their values."""

from collections.abc import Iterator
from datetime import datetime

_KINDS = {bool: "boolean", int | float: "number", str: "text", datetime: "time"}


def shape_of(value):
    """None stands for a value that was null, whose kind is unknown."""
    for kind, name in _KINDS.items():
        if isinstance(value, kind):
            return name
    if value is None:
        return None
    if isinstance(value, dict):
        return {str(key): shape_of(item) for key, item in value.items()}
    if isinstance(value, list | Iterator):
        merged = None
        for item in value:
            merged = _merged(merged, shape_of(item))
        return {"[]": merged}
    attributes = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
    return {f".{name}": shape_of(item) for name, item in attributes.items() if not callable(item)}


def _merged(one, other):
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _merged(one.get(key), other.get(key)) for key in one | other}
    return one or other
