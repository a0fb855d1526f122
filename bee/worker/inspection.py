"""What a job needs to know of a whole body, learnt as the body goes by."""

import zlib
from collections.abc import Mapping

from bee.http.client import Writable
from bee.model.plan import Plan
from bee.model.work import Kind, Work
from bee.parsing.search import Search


class Inspection:
    def __init__(self, plan: Plan, work: Work) -> None:
        self._texts = [] if work.kind == Kind.ASSET else plan.expect + plan.reject
        self._needs_checksum = work.replacement is not None
        self._file: Writable | None = None
        self._search: Search | None = None
        self.checksum = 0
        """Of the status, the Location and the unpacked body."""

    def sink(
        self, status: int, headers: Mapping[str, str], file: Writable | None
    ) -> Writable | None:
        """Where the body goes, on its way to `file`."""
        if self._needs_checksum:
            self.checksum = zlib.crc32(f"{status} {headers.get('location')}".encode())
        # Browsers take a page that names no type for HTML.
        if self._texts and "html" in (kind := headers.get("content-type", "html")).lower():
            self._search = Search(self._texts, kind)
        self._file = file
        return self if status < 300 and (self._search or self._needs_checksum) else file

    def write(self, data: bytes, /) -> None:
        self.checksum = zlib.crc32(data, self.checksum)
        if self._search:
            self._search.feed(data)
        if self._file:
            self._file.write(data)

    def found(self) -> dict[str, str] | None:
        return self._search.finish() if self._search else None
