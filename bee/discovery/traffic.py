"""From the files of --traffic to each domain's visited pages."""

import codecs
import glob
import gzip
import zlib
from collections.abc import Iterator
from functools import lru_cache, partial
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

from bee import files, urls
from bee.discovery.access_logs import FORMATS, Logged, read_log
from bee.discovery.selection import Selection
from bee.discovery.visit_counts import VisitCounts, Visited
from bee.discovery.visit_tables import read_table
from bee.discovery.visitors import SUCCESSES, is_a_visitor
from bee.errors import InvalidInput
from bee.findings import Finding, FindingKind

_LONGEST_LINE = 2**16
_SAMPLE_LINES = 200
_NOTED_FILES = 5


def read_traffic(origin: str, options: Selection, own_agents: set[str]) -> Visited:
    """`own_agents` are those that the job sends in place of Bee's."""
    reader = _Reader(origin, options, own_agents)
    paths = dict.fromkeys(path for pattern in options.traffic for path in _matching(pattern))
    for path in paths:
        try:
            reader.read(path)
        except OSError as error:
            raise _refusal(f"cannot read {path}: {error.strerror or error}") from None
        except InvalidInput as error:
            problem = str(error).removeprefix(f"Cannot read {path}: ").rstrip(".")
            raise (
                error
                if error.field in ("column", "visits_column")
                else _refusal(f"cannot read {path}: {problem}")
            ) from None
    if not reader.good_lines:
        raise _refusal(f"{next(iter(paths))} is empty. Bee reads {FORMATS}")
    visited = reader.counts.chosen()
    if not visited.pages:
        visited.findings.append(Finding(FindingKind.NO_VISITS, origin))
    visited.findings += reader.findings[:_NOTED_FILES]
    return visited


def _matching(pattern: str) -> list[Path]:
    given = Path(pattern).expanduser()
    names = [given] if given.exists() else sorted(glob.glob(str(given), recursive=True))  # noqa: PTH207
    if not names:
        raise _refusal(f"no file is named {pattern}")
    return [Path(name) for name in names]


def _refusal(problem: str) -> InvalidInput:
    return InvalidInput(f"Option traffic: {problem}.", "traffic")


class _Reader:
    def __init__(self, origin: str, options: Selection, own_agents: set[str]) -> None:
        self._origin, self._options, self._own_agents = origin, options, own_agents
        self._origin_at = lru_cache(maxsize=1024)(self._look_up_origin)
        self.counts = VisitCounts(urls.domain_of(f"{origin}/"), options)
        self.findings: list[Finding] = []
        self.good_lines = 0
        self._good = self._bad = 0

    def read(self, path: Path) -> None:
        self._good = self._bad = 0
        with path.open("rb") as raw:
            is_packed = raw.peek(2).startswith(b"\x1f\x8b")
            try:
                self._read(gzip.GzipFile(fileobj=raw) if is_packed else raw, path)  # type: ignore[arg-type]
            except (EOFError, zlib.error):
                if not self._good:
                    raise InvalidInput("its gzip data is cut short or damaged") from None
                self.findings.append(Finding(FindingKind.LOG_DAMAGED, str(path)))
        if self._bad and not self._good:
            raise InvalidInput(f"it has no line in a known format. Bee reads {FORMATS}")
        if self._bad:
            self.findings.append(Finding(FindingKind.LOG_LINES_UNREAD, str(path), count=self._bad))
        self.good_lines += self._good

    def _read(self, file: IO[bytes], path: Path) -> None:
        head = cast("gzip.GzipFile", file).peek(2)
        encoding = "utf-16" if head.startswith(codecs.BOM_UTF16) else "utf-8-sig"
        with TextIOWrapper(file, encoding, errors="replace") as text:
            lines = iter(partial(text.readline, _LONGEST_LINE), "")
            sample = list(islice(lines, _SAMPLE_LINES))
            entries = list(read_log(sample))
            if any(entries) or not entries:
                self._count_log(read_log(chain(sample, lines)))
                return
            file.seek(0)
            data = files.read_bytes(file, str(path), "traffic")
        self._count_table(files.decode(data, str(path), "traffic").text.split("\n"))

    def _count_log(self, entries: Iterator[Logged | None]) -> None:
        for entry in entries:
            if entry is None:
                self._bad += 1
                continue
            self._good += 1
            method, target, status, host, agent, address, cache = entry
            is_wanted = method == "GET" and status in SUCCESSES and target.startswith("/")
            is_a_visit = is_wanted and is_a_visitor(agent) and agent not in self._own_agents
            if is_a_visit and (origin := self._origin_at(host)):
                self.counts.add(origin, target, 1, hash((address, agent)), agent, cache)

    def _count_table(self, lines: list[str]) -> None:
        for row in read_table(
            lines, self._origin, self._options.column, self._options.visits_column
        ):
            if row is None:
                self._bad += 1
                continue
            self._good += 1
            url, visits = row
            if origin := self._origin_at(url.split("/", 3)[2]):
                self.counts.add(origin, urls.target_of(url), visits)
        self._bad = self._bad or int(not self._good)

    def _look_up_origin(self, host: str) -> str | None:
        """None for another site's. A cache in front may be on another scheme and port."""
        if host in ("", "-"):
            return self._origin
        try:
            url = urls.canonical(f"http://{host}/")
        except urls.BadUrl:
            return None
        domain = urls.domain_of(f"{self._origin}/")
        if urls.domain_of(url) not in (domain, domain.rpartition(":")[0]):
            return None
        own, logged = urls.host_and_port(f"{self._origin}/")[0], urls.host_and_port(url)[0]
        return self._origin.replace(f"//{own}", f"//{logged}", 1)
