"""From what people type to what each domain's job starts with."""

import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from bee import files, urls
from bee.discovery.found import LeftOut, Omission
from bee.discovery.priority import DEFAULT_PRIORITY, sitemap_priority
from bee.discovery.selection import Selection
from bee.errors import InvalidInput
from bee.findings import Finding, FindingKind

_LOOKS_LIKE_A_FILE = re.compile(
    r"^(\.|~|/(?!/))|^[^:?]*\.(csv|tsv|list|lst|urls|xlsx?)$|^[^/:]*\.(txt|xml|gz|json)$"
    r"|^(?!localhost\b)[^.:\[]*(/|$)",
    re.IGNORECASE,
)
# A browser's window shows a sitemap's tags below a notice, or only the text between them.
_copied_sitemap = re.compile(
    r"^[ \t-]*<(?:urlset|sitemapindex|url>\s*<loc)"
    r"|\A\s*https?://[^\s,;]+(?: +\d{4}-\d\d-\d\d(?:T\S+)?(?: |$)"
    r"| ?(?:always|hourly|daily|weekly|monthly|yearly|never) ?[01]\.\d+(?:\s|http)"
    r"|\d{4}-\d\d-\d\d[\dT:.+Z-]*https?://)",
    re.MULTILINE,
).search
# If such a URL fails, all its pages are missing, and not just one.
_named_as_a_sitemap = re.compile(r"sitemap[^/?]*\.(xml|txt|gz)(\?|$)", re.IGNORECASE).search
_markup = re.compile(r"\s*<(?:[!?]|[a-z]\w*[\s>])", re.IGNORECASE).match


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
    findings: list[Finding] = field(default_factory=list)
    lacks_pages: bool = False


class Targets(dict[str, Target]):
    """The targets by domain, in the order in which the domains were first named."""

    def of(self, url: str) -> Target:
        domain = urls.domain_of(url)
        if domain not in self:
            self[domain] = Target(urls.origin_of(url))
        target = self[domain]
        target.names_https |= url.startswith("https:")
        return target


def read_targets(named: Sequence[str], options: Selection, *, may_read_files: bool) -> Targets:
    targets, pages = Targets(), options.page
    file_names = {text for text in named if may_read_files and _is_file(text)}
    for option in ("base", "column"):
        has_file = file_names or (option == "column" and options.traffic)
        if getattr(options, option) is not None and not has_file:
            raise InvalidInput(
                f"Option {option}: it is for a file of URLs, and none is given.", option
            )
    base = None if options.base is None else _origin(options.base)
    for text in named:
        if text in file_names:
            _add_file(targets, text, base, options.column)
            continue
        url, target = _add_url(targets, text, "target")
        if urls.target_of(url) == "/":
            target.whole_site, target.origin = True, urls.origin_of(url)
        elif _named_as_a_sitemap(urls.target_of(url)):
            target.sitemaps.append(url)
        else:
            target.probes.append(url)
    for text in pages:
        url, target = _add_url(targets, text, "page")
        target.pages.append((url, DEFAULT_PRIORITY))
    if not named and not pages:
        raise InvalidInput("Name something to warm: a site, a sitemap, a page or a file.", "target")
    return targets


def _origin(base: str) -> str:
    with suppress(urls.BadUrl):
        url = urls.canonical(urls.with_scheme(base))
        if urls.is_home(url) and not urls.credentials_of(base):
            return urls.origin_of(url)
    raise InvalidInput(
        "Option base: must be an origin such as https://example.com, with no path or password.",
        "base",
    )


def seen_from(folder: Path, text: str) -> str:
    """A target that was written in that folder, so that it means the same in any other."""
    if text == "-":
        raise InvalidInput("cannot be standard input.", "target")
    if _is_file(text, folder):
        return str(folder / Path(text).expanduser())
    return urls.with_scheme(text)


def _is_file(text: str, folder: Path = Path()) -> bool:
    if text == "-":
        return True
    if "://" in text or not text.strip() or "\0" in text:
        return False
    if _LOOKS_LIKE_A_FILE.search(text):
        return True
    try:
        return (folder / text).exists() and not (folder / text).is_dir()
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


def _add_file(targets: Targets, name: str, base: str | None, column: str | None) -> None:
    # The parsers are slow to import, and most commands name no file.
    from bee.discovery import lists, sitemaps

    name, data = _read(name)
    findings: list[Finding] = []
    entries: Iterable[sitemaps.Entry | sitemaps.Problem | lists.BadLine | str]
    # A text sitemap is also a list, and the list reader forgives more and numbers its lines.
    if (sitemaps.sniff if data.startswith(b"\x1f\x8b") else sitemaps.is_xml)(BytesIO(data)):
        entries = sitemaps.read_sitemap(BytesIO(data), base)
    else:
        lines, encoding = _lines(name, data)
        layout = lists.layout_of(lines, column)
        entries = lists.read_list(lines, layout, base)
        if encoding == "Windows-1252":  # The only one that is a guess.
            findings.append(Finding(FindingKind.GUESSED_ENCODING, name, encoding))
        if not column and (note := lists.note_on(layout)):
            findings.append(Finding(FindingKind.CHOSEN_COLUMN, name, note))
    del data  # It may be large.

    problems: list[tuple[Finding, str | None]] = []
    first: Target | None = None
    lacks_pages = False
    for entry in entries:
        if isinstance(entry, lists.BadLine):
            problems.append((_flaw(f"{name}, line {entry.number}", entry.problem), entry.text))
        elif isinstance(entry, sitemaps.Problem):
            problems.append((_flaw(name, entry.message), entry.text))
            lacks_pages |= entry.hides_pages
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
        paths = (text for _, text in problems if text and re.match("/(?!/)", text))
        if base is None and (path := next(paths, None)):
            raise InvalidInput(
                f"Found only paths with no host in {name}, such as {path}: "
                "name their site, as in --base https://example.com.",
                "base",
            )
        cause = f" ({problems[0][0].problem.rstrip('.')})" if problems else ""
        raise InvalidInput(f"Found no URL in {name}{cause}: list one URL on each line.", "target")
    first.findings += findings + [flaw for flaw, _ in problems[:100]]
    first.lacks_pages |= lacks_pages
    first.omissions += [Omission(text, LeftOut.INVALID) for _, text in problems if text]


def _flaw(place: str, problem: str) -> Finding:
    return Finding(FindingKind.FILE_FLAW, place, problem.rstrip("."))


def _read(name: str) -> tuple[str, bytes]:
    """What messages call the file, and what it holds."""
    try:
        if name == "-":
            return "standard input", files.read_bytes(sys.stdin.buffer, "standard input", "target")
        with Path(name).expanduser().open("rb") as file:
            return name, files.read_bytes(file, name, "target")
    except OSError as error:
        raise InvalidInput(
            f"Cannot read the file {name}: {error.strerror}. "
            "Check the path, or write a site with its https://.",
            "target",
        ) from None


def _lines(name: str, data: bytes) -> tuple[list[str], str]:
    """A list's lines, and its encoding."""
    text, encoding = files.decode(data, name, "target")
    if _copied_sitemap(text[:4096]):
        what = "a sitemap copied from a browser's window: give its URL, or save its source"
    elif _markup(text):
        what = "an HTML page, or XML that is no sitemap: give a page's URL, with --follow-links"
    else:
        return text.split("\n"), encoding
    raise InvalidInput(f"Found no list of URLs in {name}. It is {what}.", "target")
