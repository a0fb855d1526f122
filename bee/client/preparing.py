"""From the arguments of `Bee.warm` to new jobs. It touches no server."""

import os
from collections.abc import Iterable, Mapping

from bee.errors import InvalidInput
from bee.jobs.options import Options
from bee.jobs.specification import NewJob
from bee.settings import Settings
from bee.sites.preparing import prepare_request

Target = str | os.PathLike[str]


def prepare_many(
    targets: Iterable[Target], keywords: Mapping[str, object], settings: Settings, is_local: bool
) -> tuple[list[NewJob], Options]:
    listed = [targets] if isinstance(targets, str) else targets
    # A path object is a file, whatever its name looks like.
    named = [os.path.abspath(t) if isinstance(t, os.PathLike) else t for t in listed]  # noqa: PTH100
    if not all(isinstance(target, str) for target in named):
        raise InvalidInput("A target is a string or a path. For several, use warm_many.", "target")
    return prepare_request(named, dict(keywords), settings, is_local=is_local)


def prepare_one(
    target: Target | None, keywords: Mapping[str, object], settings: Settings, is_local: bool
) -> tuple[list[NewJob], Options]:
    new_jobs, options = prepare_many(
        [] if target is None else [target], keywords, settings, is_local
    )
    if len(new_jobs) > 1:
        raise InvalidInput(
            f"That names {len(new_jobs)} domains, and a job has one: submit each by itself, "
            "or use warm_many.",
            "target",
        )
    return new_jobs, options
