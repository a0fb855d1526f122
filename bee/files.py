"""A user's file as text: a list of URLs, a header file, a CA bundle or bee.toml."""

import re
from pathlib import Path
from typing import IO, NamedTuple

from bee.errors import InvalidInput

# A file is held in memory. This is room for a million long URLs.
MAX_FILE_BYTES = 256 * 2**20

# What people save in. Bytes that are valid UTF-8 are hardly ever anything else, so it goes first.
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_CONTROLS = re.compile("[\0-\x08\x0e-\x19]")


class FileText(NamedTuple):
    text: str
    """The file's text. Lines end in a line feed, however they were saved."""
    encoding: str


def read_text(path: Path, option: str | None = None, limit: int | None = None) -> str:
    with path.expanduser().open("rb") as file:
        return decode(read_bytes(file, str(path), option, limit), str(path), option).text


def read_bytes(file: IO[bytes], name: str, option: str | None, limit: int | None = None) -> bytes:
    limit = limit or MAX_FILE_BYTES
    data = file.read(limit + 1)
    if len(data) > limit:
        raise InvalidInput(
            f"Cannot read {name}: it is over the limit of {limit >> 20} MiB. Split it.",
            option,
        )
    return data


def decode(data: bytes, name: str, option: str | None) -> FileText:
    from charset_normalizer import from_bytes  # Slow to import, and most commands read no file.

    # Not preemptive, or a "charset=" within a URL would pass for the file's own.
    fits = from_bytes(
        data, cp_isolation=list(_ENCODINGS), threshold=1.0, preemptive_behaviour=False
    )
    # The library's own ranking is made for prose, and takes a URL's UTF-8 "€" for Windows-1252.
    fit = min(fits, key=lambda fit: list(_ENCODINGS).index(fit.encoding), default=None)
    head = str(fit)[:4096]
    if fit is None or len(_CONTROLS.findall(head)) > 2 + len(head) // 50:
        raise InvalidInput(
            f"Cannot read {name}: it is a workbook or an archive, or its encoding is not UTF-8, "
            "Windows-1252 or UTF-16 with a BOM; save it as CSV or plain text, in UTF-8.",
            option,
        )
    return FileText(str(fit).replace("\r\n", "\n").replace("\r", "\n"), _ENCODINGS[fit.encoding])
