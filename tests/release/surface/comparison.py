"""Whether one surface offers all that another did.

An object may gain keys, and a list may gain items at its end. Null stands for a value of unknown
kind. The keys that `_breaks_under` names have rules of their own.
"""

import operator

_LIMITS = {"at_most": operator.ge, "at_least": operator.le}


def breaks(released, today, path=""):
    """Yield a line for each thing that a caller of the release could notice."""
    if released is None or (today is None and isinstance(released, str)):
        return
    if isinstance(released, dict) and isinstance(today, dict):
        for key, promised in released.items():
            if key not in today:
                yield f"{path}/{key} is gone"
            else:
                yield from _breaks_under(key, promised, today[key], f"{path}/{key}")
    elif isinstance(released, list) and isinstance(today, list):
        yield from breaks(dict(enumerate(released)), dict(enumerate(today)), path)
    elif released != today:
        yield f"{path} was {released!r}, and is {today!r}"


def _breaks_under(key, released, today, path):
    if key == "choices":
        yield from (f"{path} lacks {choice}" for choice in released if choice not in today)
    elif key == "demands":
        yield from (f"{path} now has {demand}" for demand in today if demand not in released)
    elif key in _LIMITS:
        if today is not None and (released is None or not _LIMITS[key](today, released)):
            yield f"{path} was {released}, and is {today}"
    elif key == "default":
        if released not in (None, today):
            yield f"{path} was {released!r}, and is {today!r}"
    else:
        yield from breaks(released, today, path)
