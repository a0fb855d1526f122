"""One request in flight: what libcurl calls back, and the body's way to the sink."""

import socket
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Protocol
from urllib.parse import urlsplit

import pycurl
from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError

from bee.http import faults
from bee.http.addresses import may_reach
from bee.http.guard import forbidden
from bee.http.messages import Fault, FetchError, Request, Response
from bee.http.options import destination, options_for


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Sink = Callable[[int, Mapping[str, str]], Writable | None]
"""Given the status and headers, returns a file for the unpacked body, or None to drop it."""

_ABORT = -1
_LONGEST_BLANK = 256
_CONTROLS = bytes(byte for byte in range(32) if byte not in b"\t\n")


class Transfer:
    def __init__(self, request: Request, sink: Sink | None) -> None:
        self._request, self._sink = request, sink
        self._started = time.monotonic()
        self._verdicts: list[bool] = []  # The guard's, on each address that libcurl tried.
        self._connected = False
        self._head = bytearray()
        self._status = self._size = 0
        self._headers: dict[str, str] = {}
        self._ttfb_ms = 0.0
        self._digest: int | None = None
        self._start = b""
        self._file: Writable | None = None
        self._packed: IO[bytes] | None = None
        self._error: Exception | None = None

    def run(self, curl: pycurl.Curl) -> Response:
        request = self._request
        options = options_for(request)
        options[pycurl.TIMEOUT_MS] = max(1, int(request.timeout * 1000 - self._elapsed_ms()))
        options[pycurl.HEADERFUNCTION] = self._on_line
        options[pycurl.WRITEFUNCTION] = self._on_body
        if request.route.proxy:
            options[pycurl.PREREQFUNCTION] = self._on_connected
        if request.route.allowed_networks is not None:
            options[pycurl.OPENSOCKETFUNCTION] = self._open_if_allowed
        for option, value in options.items():
            curl.setopt(option, value)
        try:
            curl.perform()
        except pycurl.error as error:
            if self._verdicts and not any(self._verdicts):
                proxy = urlsplit(request.route.proxy or "").hostname
                raise forbidden(proxy or destination(request.url, request.route)[0]) from None
            raise self._error or faults.explain(error, curl, request, self._connected) from None
        if not self._status:
            raise faults.cut_short(request)
        if self._file and self._packed:
            self._unpack(self._packed, self._file)
        times = self._ttfb_ms, self._elapsed_ms()
        return Response(
            self._status, self._headers, *times, self._size, self._digest, self._is_blank()
        )

    def close(self) -> None:
        if self._packed:
            self._packed.close()

    def _open_if_allowed(self, _purpose: int, found: Any) -> socket.socket | int:
        """Sees the very address to be dialled, so a second look-up cannot differ."""
        allowed = may_reach(found.addr[0], self._request.route.allowed_networks or ())
        self._verdicts.append(allowed)
        try:
            return socket.socket(*found[:3]) if allowed else pycurl.SOCKET_BAD
        except OSError:  # No IPv6 here, say.
            return pycurl.SOCKET_BAD

    def _on_connected(self, *_addresses: object) -> int:
        self._connected = True
        return pycurl.PREREQFUNC_OK

    def _on_line(self, line: bytes) -> int | None:
        self._head += line
        return self._catch(self._on_head) if line in (b"\r\n", b"\n") else None

    def _on_body(self, chunk: bytes) -> int | None:
        return self._catch(self._take, chunk)

    def _catch(self, step: Callable[..., None], *arguments: bytes) -> int | None:
        """An exception cannot pass through libcurl."""
        try:
            step(*arguments)
        except Exception as error:
            self._error = error
            return _ABORT
        return None

    def _on_head(self) -> None:
        head, self._head = self._head, bytearray()
        if self._status:  # These were trailers.
            return
        status, headers = _parse(head)
        if status < 200:  # Early Hints, say. The answer follows.
            return
        self._status, self._headers, self._ttfb_ms = status, headers, self._elapsed_ms()
        faults.raise_if_the_proxy_refused(self._request, status)
        self._digest = 0 if "html" in headers.get("content-type", "").lower() else None
        self._file = self._sink(status, headers) if self._sink else None
        if self._file and "content-encoding" in headers:
            # libcurl has no zstd, and would also unpack the bodies that nobody reads.
            self._packed = SpooledTemporaryFile(2**20)  # noqa: SIM115

    def _take(self, chunk: bytes) -> None:
        """An unwanted body is read too: a cache may abandon a copy that nobody waited for."""
        file = self._packed or self._file
        if not file and not self._size:
            length = self._headers.get("content-length", "")
            self._check_size(float(length) if length.isdecimal() else 0)
        self._size = self._write(file, self._size, chunk)
        if self._digest is not None:
            self._digest = zlib.crc32(chunk, self._digest)
            self._start += chunk if self._size <= _LONGEST_BLANK else b""

    def _is_blank(self) -> bool:
        if self._digest is None or self._size > _LONGEST_BLANK:
            return False
        with suppress(FetchError):
            self._unpack(BytesIO(self._start), text := BytesIO())
            return not text.getvalue().removeprefix(b"\xef\xbb\xbf").strip()
        return False

    def _unpack(self, packed: IO[bytes], file: Writable) -> None:
        encoding = self._headers.get("content-encoding", "").lower()
        packed.seek(0)
        # Servers label a file named .gz as gzip even when they have already unpacked it.
        if not self._size or (encoding in ("gzip", "x-gzip") and packed.read(2) != b"\x1f\x8b"):
            encoding = "identity"
        packed.seek(0)
        body, size = HTTPResponse(packed, {"content-encoding": encoding}, preload_content=False), 0
        try:
            for chunk in body.stream(decode_content=True):
                size = self._write(file, size, chunk)
        except DecodeError:
            raise faults.badly_packed(self._request) from None

    def _write(self, file: Writable | None, size: int, chunk: bytes) -> int:
        """Write what fits within the limit after `size` bytes, and give the new size."""
        if file:
            file.write(chunk[: self._request.max_bytes - size])
        self._check_size(size + len(chunk))
        return size + len(chunk)

    def _check_size(self, size: float) -> None:
        if size > (limit := self._request.max_bytes):
            raise FetchError(Fault.TOO_LARGE, f"the body is larger than {limit:,} bytes")

    def _elapsed_ms(self) -> float:
        return (time.monotonic() - self._started) * 1000


def _parse(head: bytearray) -> tuple[int, dict[str, str]]:
    # Sites put raw UTF-8 in Location, and browsers read it as that.
    first, *lines = head.translate(None, _CONTROLS).decode(errors="replace").split("\n")[:-2]
    headers: dict[str, str] = {}
    for line in lines:
        name, _, value = line.partition(":")
        name, value = name.strip().lower(), value.strip()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return int(first.split()[1][:3]), headers
