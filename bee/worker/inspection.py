"""What a job needs to know of a whole body, learnt as the body goes by."""

import io
import zlib
from collections.abc import Mapping

from bee.cache.expectations import texts_sought
from bee.discovery.found import Kind
from bee.discovery.search import Search
from bee.http.client import Writable
from bee.jobs.specification import JobSpec
from bee.jobs.tasks import Work


class Head(io.BytesIO):
    """Keeps the start of a body, and lets the rest go by."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        super().write(data[: self._limit - self.tell()])
        return len(data)


class Inspection:
    def __init__(self, spec: JobSpec, work: Work, *, needs_checksum: bool = False) -> None:
        self._spec = spec
        self._is_searched = work.kind != Kind.ASSET and bool(spec.expect or spec.reject)
        self._needs_checksum = needs_checksum or bool(work.replacement or work.sample)
        self._file: Writable | None = None
        self._search: Search | None = None
        self._found: dict[str, str] | None = None
        self.checksum = 0
        """A checksum of the status, the Location and the unpacked body."""

    def sink(
        self, status: int, headers: Mapping[str, str], file: Writable | None
    ) -> Writable | None:
        """Where the body goes, on its way to `file`."""
        if self._needs_checksum:
            self.checksum = zlib.crc32(f"{status} {headers.get('location')}".encode())
        if self._is_searched and (texts := texts_sought(self._spec, headers)):
            self._search = Search(texts, headers.get("content-type", "html"))
        self._file = file
        return self if status < 300 and (self._search or self._needs_checksum) else file

    def write(self, data: bytes, /) -> None:
        self.checksum = zlib.crc32(data, self.checksum)
        if self._search:
            self._search.feed(data)
        if self._file:
            self._file.write(data)

    def found(self) -> dict[str, str] | None:
        if self._search:
            self._found, self._search = self._search.finish(), None
        return self._found
