"""The head of an HTTP/1.1 response. The standard library reads the body that follows."""

import http.client
import re
from typing import BinaryIO

MAX_HEAD_BYTES = 256 * 1024
"""Chromium's limit, so a page that a visitor can load is never refused."""

_status_line = re.compile(rb"HTTP/1\.([01]) +([1-9][0-9][0-9])(?:\s|$)").match
_CONTROLS = bytes(byte for byte in range(32) if byte != ord("\t"))


class HeadTooLarge(http.client.HTTPException):
    pass


class Answer(http.client.HTTPResponse):
    """Replaces the stock reading of the head.

    That stops at 100 fields, takes 103 Early Hints for the answer, accepts a head that was cut
    short, and spends a third of a request's CPU time in the e-mail parser.
    """

    fields: dict[str, str]
    keeps_alive: bool
    _method: str

    def begin(self) -> None:
        head = _Head(self.fp)
        self.status = 100
        while self.status < 200:
            line = head.line()
            if not (found := _status_line(line)):
                raise http.client.BadStatusLine("")
            self.status = int(found[2])
            self.fields = head.fields()
            connection = self.fields.get("connection", "").lower()
            self.keeps_alive = "close" not in connection and (
                found[1] == b"1" or "keep-alive" in connection
            )
        self._find_framing()
        # Left to the caller, as http.client would close the socket before the body is read.
        self.will_close = False

    def _find_framing(self) -> None:
        self.chunked, self.chunk_left, self.length = False, None, None
        if self._method == "HEAD" or self.status in (204, 304):
            self.length = 0
        elif "transfer-encoding" in self.fields:
            self.chunked = self.fields["transfer-encoding"].lower().endswith("chunked")
        elif "content-length" in self.fields:
            length, *others = set(self.fields["content-length"].split(", "))
            if others:
                raise http.client.HTTPException("two different lengths")
            if length.isdecimal() and len(length) < 20:
                self.length = int(length)
        if self.length is None and not self.chunked:
            self.keeps_alive = False

    def _read_next_chunk_size(self) -> int:
        # http.client takes a negative size to mean "read everything into memory".
        size: int = super()._read_next_chunk_size()  # type: ignore[misc]
        if size < 0:
            raise http.client.HTTPException("a negative chunk size")
        return size


class _Head:
    def __init__(self, stream: BinaryIO) -> None:
        self._readline = stream.readline
        self._room = MAX_HEAD_BYTES

    def line(self) -> bytes:
        line = self._readline(self._room)
        self._room -= len(line)
        if not line.endswith(b"\n"):
            raise http.client.IncompleteRead(b"") if self._room else HeadTooLarge()
        return line

    def fields(self) -> dict[str, str]:
        fields: dict[str, str] = {}
        name = ""
        while (line := self.line()) not in (b"\r\n", b"\n"):
            # Sites put raw UTF-8 in Location, and browsers read it as that.
            text = line.translate(None, _CONTROLS).decode(errors="replace")
            if text.startswith((" ", "\t")) and name in fields:
                fields[name] += f" {text.strip()}"
            elif ":" in text:
                name, _, value = text.partition(":")
                name, value = name.strip().lower(), value.strip()
                fields[name] = f"{fields[name]}, {value}" if name in fields else value
        return fields
