"""The fleet in words, for `bee status`."""

from collections.abc import Iterator

from bee.cli.tables import table
from bee.model.fleet import FleetStatus


def describe_fleet(fleet: FleetStatus) -> Iterator[str]:
    scaling = fleet.scaling
    if scaling is None:
        yield "No worker is alive. The embedded stack starts its own; elsewhere, run: bee worker"
        return
    yield from table(
        [("TIER", "TARGET", "SHARE", "CONSUMERS", "BACKLOG")]
        + [
            (
                name,
                _percent(t.target_percent),
                _percent(t.share_percent),
                t.consumers,
                f"{t.backlog:,}",
            )
            for name, t in fleet.tiers.items()
        ]
    )
    waits = [
        (reason, f"{wait.tasks:,}", wait.p50, wait.p95, wait.p99)
        for reason, wait in fleet.waiting.items()
        if wait.tasks or wait.p50 is not None
    ]
    if waits:
        yield ""
        yield from table([("WAITING FOR", "TASKS", "P50 S", "P95 S", "P99 S"), *waits])
    yield ""
    yield f"Workers: {fleet.workers}, serving {', '.join(fleet.engines)}."
    yield (
        f"Last scaling decision: {scaling.decision} ({scaling.reason}); "
        f"{scaling.consumers} of at most {scaling.max_consumers} consumers; "
        f"{scaling.pending_tasks:,} tasks pending and {scaling.waiting_tasks:,} waiting; "
        f"{scaling.db_connections} of {scaling.db_max_connections} database connections."
    )


def _percent(value: float | None) -> str | None:
    return None if value is None else f"{value:g}%"
