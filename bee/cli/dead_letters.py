"""`bee dead-letters`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from bee.cli.output import show, show_json
from bee.cli.shared import AsJson, connect
from bee.cli.tables import table
from bee.errors import InvalidInput

if TYPE_CHECKING:
    from bee.jobs.dead_letters import DeadLetter

commands = typer.Typer(name="dead-letters", help="Look at tasks that ran out of retries.")

OfJob = Annotated[str | None, typer.Option("--job", metavar="JOB", help="All of this job's.")]


@commands.command("list")
def list_letters(
    job: OfJob = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="Show at most so many.")] = 100,
    as_json: AsJson = False,
) -> None:
    """List dead letters, the newest first."""
    letters = connect().dead_letters(job, limit=limit)
    if as_json:
        show_json({"dead_letters": letters})
    elif letters:
        rows = [(d.id, d.job_id, len(d.attempts), d.url, d.error) for d in letters]
        show(table([("ID", "JOB", "TRIES", "URL", "ERROR"), *rows]))
    else:
        show(["No dead letters."])


@commands.command("show")
def show_letter(
    letter_id: Annotated[int, typer.Argument(metavar="ID")], as_json: AsJson = False
) -> None:
    """Show a dead letter's task, attempts and stack trace."""
    letter = connect().dead_letter(letter_id)
    show_json(letter) if as_json else show(_describe(letter))


@commands.command()
def retry(
    ids: Annotated[list[int] | None, typer.Argument(metavar="ID")] = None, job: OfJob = None
) -> None:
    """Run dead letters again, reopening their jobs."""
    if bool(ids) == bool(job):
        raise InvalidInput("Give the ids of dead letters, or --job JOB for all of a job's.")
    bee = connect()
    if job:
        count = bee.job(job).retry_dead_letters()
        show([f"Dead letters retried: {count}. Follow them with: bee wait {job}"])
    for letter_id in ids or ():
        reopened = bee.retry_dead_letter(letter_id)
        show([f"Dead letter {letter_id} is retried. Follow it with: bee wait {reopened.id}"])


def _describe(letter: "DeadLetter") -> Iterator[str]:
    yield from table(
        [
            ("URL", letter.url),
            ("Error", letter.error),
            ("Job", f"{letter.job_id} ({letter.tier}, {letter.engine})"),
            ("Profile", letter.profile),
            ("Node", letter.node),
            ("Priority", f"{letter.priority:g}"),
            ("Found on", letter.found_on),
        ]
    )
    yield ""
    for number, attempt in enumerate(letter.attempts, 1):
        yield f"Attempt {number}, {attempt.at.astimezone():%Y-%m-%d %H:%M:%S}: {attempt.error}"
    yield ""
    yield from letter.trace.splitlines()
