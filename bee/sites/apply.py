"""Making kept jobs and schedules match the sites of bee.toml."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from pydantic_core import to_json

from bee.errors import InvalidInput
from bee.jobs import transitions
from bee.jobs.bounds import within_bounds
from bee.jobs.options import parse_options
from bee.jobs.preparing import prepare_jobs
from bee.jobs.specification import COLUMNS, NewJob
from bee.jobs.states import JobStatus
from bee.jobs.submission import Submitter, store
from bee.keep import reconfigure
from bee.settings import Settings
from bee.sites import notify, schedule_rows, site_rows
from bee.sites.recurrence import Recurrence
from bee.sites.site_file import SiteEntry, SiteFile
from bee.sites.site_rows import Applied, StoredSite
from bee.tenants import open_jobs, organisations
from bee.tenants.open_jobs import require_room
from bee.tenants.organisation import Organisation

_STORED = ":stored"
_NOT_FROM_SETTINGS = {"given", "domain", "deadline", *COLUMNS}
_PATHS = {"traffic", "header", "refresh_header", "ca_bundle"}


@dataclass(frozen=True, slots=True)
class Wanted:
    entry: SiteEntry
    new_job: NewJob
    digests: dict[str, str]

    @property
    def runs(self) -> bool:
        return self.new_job.spec.keep or self.entry.when is not None


def read_sites(file: SiteFile, settings: Settings) -> list[Wanted]:
    """Every mistake that needs no server shows here, before anything is applied."""
    return [_wanted(entry, settings) for entry in file.all()]


def _wanted(entry: SiteEntry, settings: Settings) -> Wanted:
    with entry.mistakes_named():
        options = parse_options(entry.keywords)
        notify.check(entry.notify)
        new_jobs = prepare_jobs(entry.targets, options, settings, is_local=True)
        if len(new_jobs) > 1:
            raise InvalidInput(f"names {len(new_jobs)} domains, and a site has one.", "target")
    [new_job] = new_jobs
    spec, secrets = new_job.spec, new_job.secrets
    # Files count by what they hold, so that the same checkout in another folder changes nothing.
    values = options.model_dump(exclude_defaults=True, exclude=_PATHS) | {
        "target": (spec.origin, spec.whole_site, spec.probes, spec.sitemaps, new_job.pages),
        "traffic": new_job.traffic and (new_job.visited, new_job.visits_beyond),
        "refresh_header": secrets.refresh_headers,
        "ca_bundle": spec.ca_pem,
        "notify": entry.notify,
        "header": [*secrets.site_headers.values()][:1] if options.header else None,
        **({"cooldown": options.lanes_and_cooldown[1]} if spec.finds_pace else {}),
        _STORED: (
            secrets.model_dump(exclude_defaults=True),
            spec.model_dump(exclude_defaults=True, exclude=_NOT_FROM_SETTINGS),
        ),
        **(asdict(entry.when) if entry.when else {}),
    }
    digests = {
        key: sha256(to_json(value)).hexdigest()
        for key, value in values.items()
        if value is not None and value not in ([], {})
    }
    return Wanted(entry, new_job, digests)


class Applier:
    def __init__(self, submitter: Submitter, organisation: str | None, path: Path) -> None:
        self._submitter, self._database = submitter, submitter.database
        self._is_bounded = organisation is not None
        self._owner: Organisation = self._database.run(
            organisations.named, organisation or organisations.OPERATOR
        )
        self._file = os.path.abspath(path)  # noqa: PTH100 (a link, such as `current`, may move on)

    def apply(self, wanted: list[Wanted], *, prune: bool, dry_run: bool) -> Iterator[Applied]:
        """Each site in a transaction of its own, as a job's renewals wait while it is locked."""
        stored = self._database.run(site_rows.of, self._owner.id)
        wanted = [self._checked(one, stored.get(one.entry.name)) for one in wanted]
        named = {one.entry.name for one in wanted}
        files = {self._file, *_former_paths(self._file, stored.values(), named)}
        others = [site for site in stored.values() if site.name not in named]
        gone = [site for site in others if site.file in files]
        shared = {stored[name].file for name in named & stored.keys()} - files
        self._charge(wanted, stored, dry_run)
        for one in wanted:
            with self._database.transaction() as connection:
                site_rows.lock(connection, self._owner.id)
                site = site_rows.of(connection, self._owner.id).get(one.entry.name)
                step = _step_for(one, site)
                if not dry_run:
                    step = self._take(connection, step, one, site)
            if not dry_run and step.action != "unchanged":
                self._submitter.announce_changes(step.job_id, site.job_id if site else None)
            yield step
        if not dry_run:
            self._database.run(site_rows.keep_only_manual, self._owner.id, files, named)
        for site in gone:
            yield self._prune(site, prune, dry_run)
        for site in others:
            if site.file in shared:
                yield _step_out(site, "left", f"it belongs to {site.file}")

    def _checked(self, one: Wanted, site: StoredSite | None) -> Wanted:
        with one.entry.mistakes_named():
            is_anothers = (
                site and site.file != self._file and site.domain != one.new_job.spec.domain
            )
            if site and is_anothers and Path(site.file).exists():
                raise InvalidInput(
                    f"{site.file} has a site of that name, for {site.domain}: rename one of them."
                )
            if self._is_bounded and one.runs:
                return replace(one, new_job=within_bounds(self._owner, one.new_job))
        return one

    def _charge(self, wanted: list[Wanted], stored: dict[str, StoredSite], dry_run: bool) -> None:
        steps = [(one, _step_for(one, stored.get(one.entry.name))) for one in wanted]
        new_jobs = [one.new_job for one, step in steps if one.runs and step.action != "unchanged"]
        if self._is_bounded and new_jobs:
            new = sum(one.new_job.spec.keep and step.action == "created" for one, step in steps)
            require_room(self._owner, self._database.run(open_jobs.count, self._owner) + new)
            if not dry_run:
                self._submitter.charge(self._owner, new_jobs)

    def _take(
        self, connection: sa.Connection, step: Applied, one: Wanted, site: StoredSite | None
    ) -> Applied:
        new_job, when, owner = one.new_job, one.entry.when, self._owner
        if site and step.action in ("created", "ended"):
            _end(connection, site)
        if step.action == "created" and when:
            made = schedule_rows.insert(connection, owner.id, self._is_bounded, new_job, when)
            step = replace(step, schedule_id=made)
        elif step.action == "created":
            step = replace(step, job_id=store(connection, new_job, owner))
        elif step.action == "updated" and when and step.schedule_id:
            schedule_rows.update(connection, step.schedule_id, new_job, when)
        elif step.action == "updated" and step.job_id:
            reconfigure.update_kept(connection, step.job_id, new_job)
        if step.action != "unchanged" or not site or site.file != self._file:
            ids = step.job_id, step.schedule_id
            site_rows.store(
                connection, owner.id, self._file, new_job, one.digests, one.entry.notify, ids
            )
        return step

    def _prune(self, site: StoredSite, prune: bool, dry_run: bool) -> Applied:
        if not dry_run:
            with self._database.transaction() as connection:
                site_rows.lock(connection, self._owner.id)
                if prune:
                    _end(connection, site)
                    site_rows.delete(connection, site.id)
                else:
                    site_rows.move(connection, site.id, self._file)
            self._submitter.announce_changes(site.job_id if prune else None)
        if prune:
            return _step_out(site, "ended", "it is gone from the file")
        return _step_out(site, "left", "it is gone from the file, and --prune ends it")


def _former_paths(file: str, stored: Iterable[StoredSite], named: set[str]) -> set[str]:
    """The file's other spellings, and paths that are gone and had mostly the same sites.

    Another file that is still there keeps its sites, whichever of them were copied from it.
    """
    balance: Counter[str] = Counter()
    for site in stored:
        balance[site.file] += 1 if site.name in named else -1
    return {
        other
        for other, lead in balance.items()
        if (Path(other).samefile(file) if Path(other).exists() else lead >= 0)
    }


def _step_out(site: StoredSite, action: Literal["ended", "left"], detail: str) -> Applied:
    job_id = None if site.schedule_id else site.job_id
    return Applied(
        site=site.name, action=action, detail=detail, job_id=job_id, schedule_id=site.schedule_id
    )


def _step_for(one: Wanted, site: StoredSite | None) -> Applied:
    name, when = one.entry.name, one.entry.when
    if not one.runs:
        detail = "it has no keep, every or cron, so it is only for --site"
        return Applied(site=name, action="ended" if site else "unchanged", detail=detail)
    detail = _rhythm(when)
    is_there = site and (site.schedule_id if when else site.job_id and not site.schedule_id)
    if not site or not is_there or site.domain != one.new_job.spec.domain:
        if site:
            was = "in place of its last" if site.job_id or site.schedule_id else "as it had ended"
            detail += f", {was}"
        return Applied(site=name, action="created", detail=detail)
    keys = {
        key
        for key in site.digests.keys() | one.digests.keys()
        if site.digests.get(key) != one.digests.get(key)
    }
    return Applied(
        site=name,
        action="updated" if keys else "unchanged",
        detail=detail + ", but its job is paused" * site.is_paused,
        changed=sorted(keys - {_STORED}) or ["settings"] * bool(keys),
        job_id=None if when else site.job_id,
        schedule_id=site.schedule_id,
    )


def _rhythm(when: Recurrence | None) -> str:
    if when is None:
        return "kept warm"
    return f"at {when.cron} {when.timezone}" if when.cron else f"every {when.every:g} s"


def _end(connection: sa.Connection, site: StoredSite) -> None:
    if site.job_id:
        reason = f"`bee apply` ended it for the site {site.name}."
        transitions.end(connection, [site.job_id], JobStatus.CANCELLED, reason)
    if site.schedule_id:
        schedule_rows.delete(connection, None, site.schedule_id)
