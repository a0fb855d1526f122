"""A stand-in for `Bee`, for testing the code that calls it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self, Unpack

from bee.cache.causes import Reason
from bee.cache.states import Verdict
from bee.client.preparing import Target, prepare_many, prepare_one
from bee.errors import BeeError, NotFound
from bee.jobs.results import Filter
from bee.jobs.specification import NewJob
from bee.jobs.states import JobStatus, TaskStatus
from bee.jobs.typed_options import WarmOptions
from bee.refresh import calls
from bee.reports.summary import JobSummary, ResultRow, Warmth
from bee.scheduler.queues import WaitReason
from bee.settings import load_settings

__all__ = ["FakeBee", "FakeJob"]


class FakeJob:
    """A job that has ended already. `target` and `options` are as they were given."""

    def __init__(self, summary: JobSummary, target: object, options: WarmOptions) -> None:
        self.id, self.target, self.options, self._summary = summary.id, target, options, summary

    def status(self) -> JobSummary:
        return self._summary

    def wait(self, timeout: float | None = None) -> JobSummary:
        return self._summary

    async def wait_async(self, timeout: float | None = None) -> JobSummary:
        return self._summary

    def cancel(self) -> JobSummary:
        self._summary = replace(self._summary, status=JobStatus.CANCELLED)
        return self._summary

    def results(self, only: Filter | None = None) -> Iterator[ResultRow]:
        return iter(())

    def reasons(self) -> list[Reason]:
        return []


class FakeBee:
    """Needs no server, checks its arguments as `Bee` does, and records them in `submitted`."""

    def __init__(
        self,
        database_url: str | None = None,
        redis_url: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        organisation: str | None = None,
    ) -> None:
        self.submitted: list[FakeJob] = []
        self._settings, self._organisation = load_settings(), organisation or "default"
        self.set_outcome()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def set_outcome(
        self,
        status: JobStatus | str = JobStatus.COMPLETED,
        *,
        warm: int = 1,
        failed: int = 0,
        reason: str | None = None,
        raises: BeeError | None = None,
    ) -> None:
        """How the jobs to come end, and with how many tasks. Or what submitting them raises."""
        self._outcome, self._error = (JobStatus(status), warm, failed, reason), raises

    def warm(self, target: Target | None = None, **options: Unpack[WarmOptions]) -> FakeJob:
        [new_job], _ = prepare_one(target, options, self._settings, is_local=True)
        return self._submit(new_job, target, options)

    async def warm_async(
        self, target: Target | None = None, **options: Unpack[WarmOptions]
    ) -> FakeJob:
        return self.warm(target, **options)

    def warm_many(self, targets: Iterable[Target], **options: Unpack[WarmOptions]) -> list[FakeJob]:
        new_jobs, _ = prepare_many(targets, options, self._settings, is_local=True)
        return [self._submit(new_job, targets, options) for new_job in new_jobs]

    def refresh(self, page: str | Sequence[str], *, site: str | None = None) -> FakeJob:
        """It knows no site, so it takes any to exist. The job's `options` hold `site`."""
        pages = calls.absolute(calls.checked(page), "https://site.test" if site else None)
        [new_job], _ = prepare_one(None, {"page": pages}, self._settings, is_local=True)
        return self._submit(new_job, page, {"site": site} if site else {})

    async def refresh_async(self, page: str | Sequence[str], *, site: str | None = None) -> FakeJob:
        return self.refresh(page, site=site)

    def job(self, id: str) -> FakeJob:
        for job in self.submitted:
            if job.id == id:
                return job
        raise NotFound(f"There is no job {id!r}.")

    def statuses(self, jobs: Sequence[FakeJob]) -> list[JobSummary]:
        return [job.status() for job in jobs]

    def close(self) -> None:
        """There is nothing to close."""

    def _submit(self, new_job: NewJob, target: object, options: WarmOptions) -> FakeJob:
        if self._error:
            raise self._error
        self.submitted.append(FakeJob(self._summary(new_job), target, options))
        return self.submitted[-1]

    def _summary(self, new_job: NewJob) -> JobSummary:
        (status, warm, failed, reason), now = self._outcome, datetime.now(UTC)
        total, is_kept = warm + failed, new_job.spec.keep and status == JobStatus.COMPLETED
        percent = round(100 * warm / total, 2) if total else None
        has_passed = status != JobStatus.CANCELLED and Warmth(warm, total).reaches(
            new_job.spec.min_warm or 0
        )
        specified: dict[str, Any] = {
            name: getattr(new_job.spec, name)
            for name in ("domain", "tier", "engine", "min_warm", "site")
        }
        tasks = {"total": total, "completed": warm, "failed": failed}
        return JobSummary(
            **specified,
            id=f"{len(self.submitted) + 1:012x}",
            organisation=self._organisation,
            status=JobStatus.RUNNING if is_kept else status,
            reason=reason,
            tasks={one.value: 0 for one in TaskStatus} | tasks,
            cache={one.value: 0 for one in Verdict} | {Verdict.WARMED.value: warm},
            waiting={one.value: 0 for one in WaitReason},
            left_out={},
            notes=[],
            discovering=False,
            consumers=0,
            why=f"The job is {status}.",
            seconds_left=None,
            warm_percent=percent,
            gate_passed=None if new_job.spec.min_warm is None else has_passed,
            dry_run=new_job.spec.dry_run,
            created_at=now,
            started_at=now,
            ended_at=None if is_kept else now,
            keep=new_job.spec.keep,
            kept_since=now if is_kept else None,
        )
