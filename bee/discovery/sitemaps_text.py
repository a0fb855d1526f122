"""A sitemap's bytes as text: unpacked, decoded and bounded, a piece at a time."""

import gzip
import re
import zlib
from collections.abc import Iterator
from typing import IO

import webencodings

from bee.limits import MAX_SITEMAP_BYTES

_PIECE = 2**18
_GZIP = b"\x1f\x8b"
_declaration = re.compile(r"""<\?xml[^<>]*encoding\s*=\s*["']([\w.:-]+)""").search


def _declared(head: bytes) -> webencodings.Encoding:
    label = _declaration(head[:1024].decode("latin-1"))
    own = webencodings.lookup(label[1]) if label else None
    # A label that could be read as ASCII is not in UTF-16, whatever it says.
    return own if own and not own.name.startswith("utf-16") else webencodings.UTF8


class SitemapText:
    """Once its pieces have run out, `fault` says whether that was before the file's true end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.fault: str | None = None

    def pieces(self) -> Iterator[str]:
        decoder = None
        for block in self._blocks():
            if decoder is None:
                decoder = webencodings.IncrementalDecoder(_declared(block))
            yield decoder.decode(block)
        if decoder is not None:
            yield decoder.decode(b"", final=True)

    def _blocks(self) -> Iterator[bytes]:
        block = bytearray()
        room = MAX_SITEMAP_BYTES
        try:
            for data in self._unpacked():
                block += data[:room]
                room -= len(data)
                if room < 0:
                    self.fault = f"it is over the limit of {MAX_SITEMAP_BYTES >> 20} MiB unpacked"
                    break
                if len(block) >= _PIECE:
                    yield bytes(block)
                    block.clear()
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.fault = "its gzip data is damaged or cut short"
        yield bytes(block)

    def _unpacked(self) -> Iterator[bytes]:
        self._file.seek(0)
        packed = self._file.read(2) == _GZIP
        self._file.seek(0)
        read = self._file.read
        if packed:
            unpacked = gzip.GzipFile(fileobj=self._file, mode="rb")
            if unpacked.peek(2).startswith(_GZIP):  # A server packed a .gz file once more.
                unpacked = gzip.GzipFile(fileobj=unpacked, mode="rb")
            read = unpacked.read1  # Unlike read, it gives up nothing that precedes damage.
        while data := read(_PIECE):
            yield data
