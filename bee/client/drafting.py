"""From the arguments of `Bee.warm` to drafts. It touches no server."""

import os
from collections.abc import Iterable, Mapping

from bee.errors import InvalidInput
from bee.jobs.options import Options
from bee.jobs.specification import Draft
from bee.settings import Settings
from bee.sites.drafting import draft_request

Target = str | os.PathLike[str]


def draft_many(
    targets: Iterable[Target], keywords: Mapping[str, object], settings: Settings, is_local: bool
) -> tuple[list[Draft], Options]:
    listed = [targets] if isinstance(targets, str) else targets
    # A path object is a file, whatever its name looks like.
    named = [os.path.abspath(t) if isinstance(t, os.PathLike) else t for t in listed]  # noqa: PTH100
    if not all(isinstance(target, str) for target in named):
        raise InvalidInput("A target is a string or a path. For several, use warm_many.", "target")
    return draft_request(named, dict(keywords), settings, is_local=is_local)


def draft_one(
    target: Target | None, keywords: Mapping[str, object], settings: Settings, is_local: bool
) -> tuple[list[Draft], Options]:
    drafts, options = draft_many([] if target is None else [target], keywords, settings, is_local)
    if len(drafts) > 1:
        raise InvalidInput(
            f"That names {len(drafts)} domains, and a job has one: submit each by itself, "
            "or use warm_many.",
            "target",
        )
    return drafts, options
