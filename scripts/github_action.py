"""The gate step of action.yml: runs `bee warm`, and tells GitHub what came of it."""

import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from bee.cli.exits import ExitStatus
from bee.embedded import processes
from bee.embedded.home import log_of, state_file_of
from bee.embedded.state import State

BEE = Path(sys.executable).with_name("bee")
CANCELLED = 128 + signal.SIGTERM
REFUSED_IN_ARGS = {
    "--header": "use the header input, which stays out of the process list",
    "--refresh-header": "use the refresh-header input, which stays out of the process list",
    "--auth": "set BEE_AUTH, which stays out of the process list",
    "--detach": "the step would pass without waiting for the gate",
}
# A cancelled step has 10 s in all, and a worker would wait longer for a request that hangs.
WORKER_GRACE_SECONDS = 1
# GitHub drops a summary of over 1 MiB, and a character takes up to 4 bytes.
MAX_CHARACTERS = 200_000
MAX_ROWS = 100


class BadInput(Exception):
    pass


@dataclass
class Outcome:
    status: int
    said: list[str]
    """The end of Bee's standard error. It quotes sites."""
    jobs: list[dict[str, Any]] = field(default_factory=list)

    @property
    def title(self) -> str:
        titles = {
            ExitStatus.DONE: "The cache gate passed",
            ExitStatus.GATE_MISSED: "The cache gate was missed",
            CANCELLED: "The cache gate was cancelled",
        }
        return titles.get(self.status, "The cache gate could not be run")


class Commands:
    """Runs `bee`, with a home of its own for the embedded stack, should it start one."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.is_cancelled = False
        self._running: subprocess.Popen[str] | None = None
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("INPUT_", "PYTHON"))
        } | {"BEE_HOME": str(home), "PYTHONUTF8": "1"}

    def cancel(self, number: int = 0, frame: FrameType | None = None) -> None:
        """A runner cancels with SIGINT, at which `bee warm` would only pause its jobs."""
        self.is_cancelled = True
        if self._running:
            self._running.terminate()

    def run(self, *arguments: str) -> Outcome:
        said: deque[str] = deque(maxlen=5000)
        with tempfile.TemporaryFile() as output:
            with self._start(*arguments, stdout=output, stderr=subprocess.PIPE) as self._running:
                if self.is_cancelled:
                    self.cancel()
                for line in self._running.stderr or ():
                    said.append(line.rstrip("\n"))
                    log(said[-1])
            status = self._running.returncode
            outcome = Outcome(status if status >= 0 else 128 - status, list(said))
            output.seek(0)
            with suppress(ValueError):
                outcome.jobs = json.load(output)["jobs"]
        return outcome

    def stop_stack(self) -> None:
        if not self.home.exists():
            return
        with self._start("down", stderr=subprocess.STDOUT) as down:
            while down.poll() is None:
                try:
                    down.wait(WORKER_GRACE_SECONDS)
                except subprocess.TimeoutExpired:
                    parts = processes.recorded(State.read(state_file_of(self.home)))
                    processes.stop([one for one in parts if one.role is processes.Role.WORKER], 0)

    def _start(self, *arguments: str, **job_queues: Any) -> "subprocess.Popen[str]":
        # In its own session, so that a SIGINT to the whole group reaches it only through `cancel`.
        return subprocess.Popen(
            [BEE, *arguments],
            stdin=subprocess.DEVNULL,
            env=self._environment,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **job_queues,
        )


def log(line: str) -> None:
    print(line, flush=True)


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def lines_of(name: str) -> list[str]:
    return list(filter(None, map(str.strip, given(name).split("\n"))))


def warm_arguments(folder: Path) -> list[str]:
    # A variable or a secret that is not set arrives as an empty input. The gate would then pass
    # with the old release, or with a login page.
    for name in ("target", "min-warm", "header", "refresh-header"):
        if not given(name):
            raise BadInput(f"The {name} input is empty.")
    options = [
        f"--{name}={given(name)}" for name in ("min-warm", "deadline", "purge") if given(name)
    ]
    options += [f"--expect={text}" for text in lines_of("expect")]
    for name in ("header", "refresh-header"):
        if given(name) != "none":
            options += [f"--{name}={file}" for file in header_files(lines_of(name), folder)]
    # Only a file's name can start with a dash. This leaves the end of the line to `args`, where an
    # option that lacks its value is an error, and cannot take a `--` for one.
    targets = [f"./{text}" if text.startswith("-") else text for text in lines_of("target")]
    return ["warm", "--json", *options, *targets, *other_arguments()]


def header_files(lines: list[str], folder: Path) -> Iterator[str]:
    yield from (line for line in lines if line.startswith("@"))
    if headers := [line for line in lines if not line.startswith("@")]:
        descriptor, path = tempfile.mkstemp(dir=folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(os.fsencode("\n".join(headers)))
        yield f"@{path}"


def other_arguments() -> list[str]:
    try:
        words = shlex.split(given("args").replace("\\\n", ""))
    except ValueError as error:
        raise BadInput(f"The args input cannot be split into words: {error}.") from None
    for option in (word.partition("=")[0] for word in words):
        if option in REFUSED_IN_ARGS:
            raise BadInput(f"The args input cannot hold {option}: {REFUSED_IN_ARGS[option]}.")
    return words


def warm(commands: Commands, folder: Path) -> Outcome:
    try:
        outcome = commands.run(*warm_arguments(folder))
        if outcome.status == ExitStatus.DONE and not outcome.jobs:
            raise BadInput("Bee ran no job: check the args input.")
    except BadInput as error:
        log(str(error))
        return Outcome(ExitStatus.BAD_INPUT, [str(error)])
    if outcome.status == ExitStatus.UNAVAILABLE:
        with suppress(OSError):  # Bee's message points to this file, which goes with the step.
            log("\n".join(log_of(commands.home).read_text(errors="replace").splitlines()[-30:]))
    return outcome


def summary(outcome: Outcome) -> str:
    parts = [f"### {outcome.title}", "\n".join(table(outcome.jobs[:MAX_ROWS]))]
    if len(outcome.jobs) > MAX_ROWS:
        parts.append(f"The log has {len(outcome.jobs) - MAX_ROWS:,} more jobs.")
    # No text can close an indented code block, as it can a fence.
    account = "\n".join(f"    {line}" for line in closing_words(outcome))
    parts.append(account[:MAX_CHARACTERS])
    if len(account) > MAX_CHARACTERS:
        parts.append("The log has the rest.")
    return "\n\n".join(filter(None, parts)) + "\n"


def table(jobs: list[dict[str, Any]]) -> Iterator[str]:
    rows = [
        {
            "Site": "`{}`".format(re.sub(r"[^\w.:\[\]-]", "?", job["domain"])),
            "Job": job["status"],
            "Warm": figure(job["warm_percent"], "{:g}%"),
            "Needed": figure(job["min_warm"], "{:g}%"),
            "Tasks": figure(job["tasks"]["total"]),
            "Failed": figure(job["tasks"]["failed"]),
            "Replaced": figure(job.get("replaced")),
        }
        for job in jobs
    ]
    if rows:
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        cells = [[row[name] for name in columns] for row in rows]
        for line in (columns, ["---"] * len(columns), *cells):
            yield f"| {' | '.join(line)} |"


def figure(value: float | None, form: str = "{:,}") -> str:
    return "" if value is None else form.format(value)


def closing_words(outcome: Outcome) -> list[str]:
    """Bee's account of its jobs, with the reasons. Failing that, its last lines have the error."""
    # Lines of progress start with a domain too, and so does the account before a wait for retries.
    domain = re.escape(outcome.jobs[0]["domain"]) if outcome.jobs else "$^"
    is_verdict = re.compile(rf"{domain}( \(\S+\))?: .*(proven warm|dry run)").match
    starts = [at for at, line in enumerate(outcome.said) if is_verdict(line)]
    return outcome.said[starts[-1] if starts else -10 :]


def write_reports(commands: Commands, outcome: Outcome) -> Iterator[str]:
    folder = Path(tempfile.mkdtemp(prefix="bee-report-", dir=os.environ["RUNNER_TEMP"]))
    for job in outcome.jobs:
        if commands.is_cancelled:
            return
        path = folder / f"{job['id']}.html"
        if commands.run("report", job["id"], "--format=html", f"--output={path}").status == 0:
            yield str(path)


def set_output(name: str, lines: list[str]) -> None:
    end = secrets.token_hex(16)
    append("GITHUB_OUTPUT", "\n".join([f"{name}<<{end}", *lines, end, ""]))


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8", errors="replace") as file:
        file.write(text)


@contextmanager
def workflow_commands_ignored() -> Iterator[None]:
    """A prefix on each line would not do: a runner also obeys `##[command]` in mid-line."""
    token = secrets.token_hex(16)
    log(f"::stop-commands::{token}")
    try:
        yield
    finally:
        log(f"::{token}::")


def main() -> int:
    folder = Path(tempfile.mkdtemp(prefix="bee-", dir=os.environ["RUNNER_TEMP"]))
    folder.chmod(0o711)  # As root, PostgreSQL runs as another user, who has to pass through.
    commands = Commands(folder / "home")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, commands.cancel)
    with workflow_commands_ignored():
        try:
            outcome = warm(commands, folder)
            append("GITHUB_STEP_SUMMARY", summary(outcome))
            if outcome.jobs:
                set_output("job-id", [job["id"] for job in outcome.jobs])
                lowest = min(job["warm_percent"] or 0 for job in outcome.jobs)
                set_output("warm-percent", [f"{lowest:g}"])
                set_output("report", list(write_reports(commands, outcome)))
        finally:
            commands.stop_stack()
            shutil.rmtree(folder, ignore_errors=True)
    if outcome.status != ExitStatus.DONE:
        log(f"::error title=Bee::{outcome.title}. The job summary says why.")
    return outcome.status


if __name__ == "__main__":
    sys.exit(main())
