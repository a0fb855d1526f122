"""From a caller's keywords to new jobs, with a named site's values beneath them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bee.errors import InvalidInput
from bee.jobs.options import Options, parse_options
from bee.jobs.preparing import prepare_jobs
from bee.jobs.specification import NewJob
from bee.settings import Settings

_NARROWING = {"include", "exclude", "max_pages", "max_depth", "follow_links", "profile"}


def prepare_request(
    named: Sequence[str], keywords: dict[str, Any], settings: Settings, *, is_local: bool
) -> tuple[list[NewJob], Options]:
    """With `site`, what is not given comes from bee.toml. It is for one run, unless `keep` is."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if "site" not in given:
        options = parse_options(given)
        return prepare_jobs(named, options, settings, is_local=is_local), options
    if not is_local:
        raise InvalidInput("Option site: the HTTP API reads none of the operator's files.", "site")
    from bee.sites.site_file import SiteFile  # Its model takes long to build.

    entry = SiteFile().named(str(given["site"]))
    has_target = bool(named or given.get("page"))
    left_out = {"page", "base", "column", "traffic"} if has_target else set()
    left_out |= set() if given.get("keep") else {"keep", "ttl"}
    own = {name: value for name, value in entry.keywords.items() if name not in left_out}
    with entry.mistakes_named(but=frozenset([*given, *["target"] * has_target])):
        options = parse_options(own | given)
        targets = named if has_target else entry.targets
        new_jobs = prepare_jobs(targets, options, settings, is_local=True)
    partial = {"is_partial": has_target or not _NARROWING.isdisjoint(given)}
    return [replace(one, spec=one.spec.model_copy(update=partial)) for one in new_jobs], options
