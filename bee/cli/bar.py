"""The live progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bee.cli.progress import PlainLines, Progress
from bee.cli.wording import tasks_done
from bee.text import printable

_MAX_JOB_ROWS = 10
_OTHER_ROWS = 6


@contextmanager
def live_bar() -> Iterator[Callable[[Progress], None]]:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if not console.is_interactive:
        yield PlainLines().draw
        return
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield lambda progress: live.update(picture(progress, console), refresh=True)


def picture(progress: Progress, console: Console) -> RenderableType:
    """One bar for everything. With several jobs, a bar for as many unended ones as fit."""
    grid = Table.grid(padding=(0, 1), expand=True)
    grid.add_column(no_wrap=True, max_width=console.width // 4)
    grid.add_column(ratio=1)
    grid.add_column(no_wrap=True)
    grid.add_row(*_row(progress.title(), progress.done, progress.total, progress.figures()))
    parts: list[RenderableType] = [grid]
    if len(progress.jobs) > 1:
        room = max(min(_MAX_JOB_ROWS, console.height - _OTHER_ROWS), 0)
        jobs = sorted(progress.unended, key=lambda job: not job.status.is_working)
        for job in jobs[:room]:
            done, total = tasks_done(job), job.tasks["total"]
            grid.add_row(*_row(job.domain, done, total, f"{done:,}/{total:,} {job.status}"))
        if len(jobs) > room:
            parts.append(Text(f"and {len(jobs) - room} more", style="dim"))
    if hold_up := progress.hold_up():
        parts.append(Text(printable(hold_up), style="yellow"))
    return Group(*parts)


def _row(title: str, done: int, total: int, figures: str) -> tuple[RenderableType, ...]:
    return Text(printable(title)), ProgressBar(total or None, done), Text(figures)
