"""From what people type to what each domain's job starts with."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from bee.errors import InvalidInput
from bee.model import urls
from bee.model.states import LeftOut
from bee.model.work import Omission
from bee.policy.priority import DEFAULT_PRIORITY, sitemap_priority

_LOOKS_LIKE_A_FILE = re.compile(
    r"^(\.|~|/(?!/))|^[^:?]*\.(csv|tsv|list|lst|urls|xlsx?)$|^[^/:]*\.(txt|xml|gz|json)$"
    r"|^(?!localhost\b)[^.:\[]*(/|$)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Target:
    """All that was asked for on one domain."""

    origin: str
    auth: str | None = None
    names_https: bool = False
    whole_site: bool = False
    probes: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    pages: list[tuple[str, float]] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Targets(dict[str, Target]):
    """By domain, in the order first named."""

    def of(self, url: str) -> Target:
        domain = urls.domain_of(url)
        if domain not in self:
            self[domain] = Target(urls.origin_of(url))
        target = self[domain]
        target.names_https |= url.startswith("https:")
        return target


def read_targets(named: Sequence[str], pages: Sequence[str], *, may_read_files: bool) -> Targets:
    targets = Targets()
    for text in named:
        if may_read_files and _is_file(text):
            _add_file(targets, text)
            continue
        url, target = _add_url(targets, text, "target")
        if urls.target_of(url) == "/":
            target.whole_site, target.origin = True, urls.origin_of(url)
        else:
            target.probes.append(url)
    for text in pages:
        url, target = _add_url(targets, text, "page")
        target.pages.append((url, DEFAULT_PRIORITY))
    if not named and not pages:
        raise InvalidInput("Name something to warm: a site, a sitemap, a page or a file.", "target")
    return targets


def _is_file(text: str) -> bool:
    if text == "-":
        return True
    if "://" in text or not text.strip() or "\0" in text:
        return False
    if _LOOKS_LIKE_A_FILE.search(text):
        return True
    try:
        return Path(text).exists() and not Path(text).is_dir()
    except OSError:
        return False


def _add_url(targets: Targets, text: str, option: str) -> tuple[str, Target]:
    try:
        typed = urls.with_scheme(text)
        url = urls.canonical(typed)
    except urls.BadUrl as error:
        shown = urls.quotable(text)
        raise InvalidInput(
            f"{shown!r} is not a site or a URL ({error}): write one like https://example.com/.",
            option,
        ) from None
    target = targets.of(url)
    target.auth = urls.credentials_of(typed) or target.auth
    return url, target


def _add_file(targets: Targets, name: str) -> None:
    try:
        # The readers need to seek, and a pipe cannot.
        with tempfile.TemporaryFile() as copy:
            if name == "-":
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with Path(name).expanduser().open("rb") as file:
                    shutil.copyfileobj(file, copy)
            copy.seek(0)
            _add_contents(targets, "standard input" if name == "-" else name, copy)
    except OSError as error:
        raise InvalidInput(
            f"Cannot read the file {name}: {error.strerror}. "
            "Check the path, or write a site with its https://.",
            "target",
        ) from None


def _add_contents(targets: Targets, name: str, file: IO[bytes]) -> None:
    # The parsers are slow to import, and most commands name no file.
    from bee.parsing import lists, sitemaps

    problems: list[tuple[str, str | None]] = []
    first: Target | None = None
    entries: Iterable[sitemaps.Entry | sitemaps.Problem | lists.BadLine | str]
    entries = sitemaps.read_sitemap(file, None) if _is_sitemap(file) else lists.read_list(file)
    for entry in entries:
        if isinstance(entry, lists.BadLine):
            problems.append((f"{name}, line {entry.number}: {entry.problem}", entry.text))
        elif isinstance(entry, sitemaps.Problem):
            problems.append((f"{name}: {entry.message}", entry.text))
        else:
            target = targets.of(entry if isinstance(entry, str) else entry.url)
            first = first or target
            if isinstance(entry, str):
                target.pages.append((entry, DEFAULT_PRIORITY))
            elif entry.is_sitemap:
                target.sitemaps.append(entry.url)
            else:
                target.pages.append((entry.url, sitemap_priority(entry.url, entry.priority)))
    if first is None:
        cause = f" ({problems[0][0]})" if problems else ""
        raise InvalidInput(f"Found no URL in {name}{cause}: list one URL on each line.", "target")
    first.notes += [f"{message.rstrip('.')}." for message, _ in problems[:100]]
    first.omissions += [Omission(text, LeftOut.INVALID) for _, text in problems if text]


def _is_sitemap(file: IO[bytes]) -> bool:
    """A text sitemap is also a list, and the list reader forgives more and numbers its lines."""
    from bee.parsing.sitemaps import sniff

    start = file.read(1024).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    file.seek(0)
    return start.startswith((b"<", b"\x1f\x8b")) and sniff(file)
