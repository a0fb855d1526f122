"""What the user said that the right copy of a page looks like."""

import re
from collections.abc import Iterator, Mapping

from bee.cache.headers import read_cache
from bee.cache.options import CacheOptions
from bee.cache.verdicts import is_from_a_store
from bee.http.messages import Response, Use

_LONGEST_QUOTE = 80
_is_text = re.compile(r"text/|html|json|[/+]xml", re.IGNORECASE).search
_NEEDS = {
    "style": "a style sheet",
    "script": "a script",
    "image": "an image",
    "font": "a font",
    "video": "a video",
    "audio": "a sound",
}


def wrong_type(use: Use | None, response: Response) -> str | None:
    """For an asset that a browser would refuse, such as a fallback page for a lost script."""
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not (use and kind and response.status == 200 and use.destination in _NEEDS):
        return None
    if use.destination == "style":
        is_wrong = kind != "text/css"
    else:
        # Modules may import JSON.
        is_wrong = "html" in kind or (kind == "application/json" and use.destination != "script")
    return f"it is {_quoted(kind)}, and not {_NEEDS[use.destination]}" if is_wrong else None


def texts_sought(options: CacheOptions, headers: Mapping[str, str]) -> list[str]:
    """Only HTML can be expected to name its release, but an error may come as any text."""
    # Browsers take a page that names no type for HTML.
    kind = headers.get("content-type", "html")
    expected = options.expect if "html" in kind.lower() else []
    return expected + options.reject if _is_text(kind) else []


def unmet(
    options: CacheOptions, response: Response, found: Mapping[str, str] | None, saw_it_fetched: bool
) -> Iterator[str]:
    """`found` has each text that the page holds, or else its likeness. None if none was sought."""
    yield from _unmet_texts(options, response, found)
    yield from _unmet_headers(options.expect_header, response)
    yield from _unmet_age(options, response, saw_it_fetched)


def unmet_by_the_origin(
    options: CacheOptions, response: Response, found: Mapping[str, str] | None
) -> Iterator[str]:
    """Without what only a cached copy can meet, such as `X-Cache: HIT`."""
    yield from _unmet_texts(options, response, found)
    lines = [
        line for line in options.expect_header if "cache" not in line.partition(":")[0].lower()
    ]
    yield from _unmet_headers(lines, response)


def _unmet_texts(
    options: CacheOptions, response: Response, found: Mapping[str, str] | None
) -> Iterator[str]:
    if found is not None:
        sought = texts_sought(options, response.headers)
        for text in options.expect:
            if text in sought and found.get(text) != text:
                instead = f", but {_quoted(found[text])}" if text in found else ""
                yield f"the page does not contain {_quoted(text)}{instead} (--expect)"
        for text in options.reject:
            if found.get(text) == text:
                yield f"the page contains {_quoted(text)} (--reject)"


def _unmet_headers(lines: list[str], response: Response) -> Iterator[str]:
    for line in lines:
        name, _, wanted = map(str.strip, line.partition(":"))
        value = response.headers.get(name.lower())
        if value is None:
            yield f"the page has no {name} header (--expect-header)"
        elif f",{_bare(wanted)}," not in f",{_bare(value)},":
            yield f"{name} is {_quoted(value)}, not {_quoted(wanted)} (--expect-header)"


def _unmet_age(options: CacheOptions, response: Response, saw_it_fetched: bool) -> Iterator[str]:
    if options.max_age is not None and is_from_a_store(
        response, reading := read_cache(response.headers)
    ):
        if reading.true_age is None and not saw_it_fetched:
            yield "the cache does not tell how old its copy is (--max-age)"
        elif (age := reading.true_age or 0) > options.max_age:
            # Rounded down to one digit, so that a summary can group the pages.
            least = max(age - age % 10 ** (len(str(age)) - 1), options.max_age + 1)
            yield f"the copy is at least {least:,} s old (--max-age)"


def _bare(members: str) -> str:
    return ",".join(map(str.strip, members.split(",")))


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…")
