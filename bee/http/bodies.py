"""Reading a response's body to its end, in bounded memory."""

import http.client
import io
from collections.abc import Iterator
from typing import IO, Any

from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError

from bee.http.answers import Answer
from bee.http.faults import WIRE_ERRORS, explain
from bee.model.http import Fault, FetchError

_CHUNK_BYTES = 65536
_GZIP_MAGIC = b"\x1f\x8b"


class Body(io.RawIOBase):
    """The body as sent. `size` counts the bytes read so far."""

    def __init__(self, answer: Answer, server: str, max_bytes: int) -> None:
        self.size = 0
        self._answer = answer
        self._server = server
        self._max_bytes = max_bytes

    def drop(self) -> None:
        """Read it all, as a cache may abandon a copy that its client did not wait for."""
        if (self._answer.length or 0) > self._max_bytes:
            raise self._too_large()
        while self._next(_CHUNK_BYTES):
            pass

    def unpack_into(self, file: IO[bytes]) -> None:
        """A body over the limit leaves the file with its beginning, up to the limit."""
        room = self._max_bytes
        for chunk in self._unpacked():
            file.write(chunk[:room])
            room -= len(chunk)
            if room < 0:
                raise self._too_large()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._next(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def _unpacked(self) -> Iterator[bytes]:
        encoding = self._answer.fields.get("content-encoding", "").lower()
        if not encoding:
            yield from iter(lambda: self._next(_CHUNK_BYTES), b"")
            return
        stream = io.BufferedReader(self)
        start = stream.peek()
        # Servers label a file named .gz as gzip even when they have already unpacked it.
        if not start or (encoding in ("gzip", "x-gzip") and not start.startswith(_GZIP_MAGIC)):
            encoding = "identity"
        try:
            packed = HTTPResponse(stream, {"content-encoding": encoding}, preload_content=False)
            yield from packed.stream(_CHUNK_BYTES, decode_content=True)
        except DecodeError as error:
            message = f"the body from {self._server} is not packed as its Content-Encoding says"
            raise FetchError(Fault.PROTOCOL, message) from error

    def _next(self, most: int) -> bytes:
        # Checked one read late, so that the bytes up to the limit are still handed over.
        if self.size > self._max_bytes:
            raise self._too_large()
        try:
            chunk = self._answer.read(most)
            if not chunk and self._answer.length:
                raise http.client.IncompleteRead(b"")
        except WIRE_ERRORS as error:
            raise explain(error, self._server) from error
        self.size += len(chunk)
        return chunk

    def _too_large(self) -> FetchError:
        return FetchError(Fault.TOO_LARGE, f"the body is larger than {self._max_bytes:,} bytes")
