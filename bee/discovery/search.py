"""Looking for texts in a page as it goes by, in memory that does not grow with the page."""

import re
from collections.abc import Collection

import webencodings

from bee.discovery.links import CHARSET_WITHIN, declared_encoding

_LONGEST_ENDING = 64
_stem = re.compile(r"(.{2,}[-_=: ])[\w.]+", re.DOTALL).fullmatch


class Search:
    def __init__(self, texts: Collection[str], content_type: str) -> None:
        self._texts, self._content_type = texts, content_type
        self._overlap = max(map(len, texts)) + _LONGEST_ENDING
        self._decoder: webencodings.IncrementalDecoder | None = None
        self._start = b""
        self._tail = ""
        self._found: dict[str, str] = {}

    def feed(self, chunk: bytes, *, is_last: bool = False) -> None:
        if not self._decoder:
            chunk = self._start = self._start + chunk
            if len(chunk) < CHARSET_WITHIN and not is_last:
                return
            encoding = declared_encoding(chunk, self._content_type)
            self._decoder = webencodings.IncrementalDecoder(encoding)
        part = self._tail + self._decoder.decode(chunk, is_last)
        self._tail = part[-self._overlap :]
        for text in self._texts:
            if text in part:
                self._found[text] = text
            elif text not in self._found and (stem := _stem(text)):
                like = re.search(rf"{re.escape(stem[1])}[\w.]{{1,{_LONGEST_ENDING}}}", part)
                if like and (is_last or like.end() < len(part)):
                    self._found[text] = like[0]

    def finish(self) -> dict[str, str]:
        """Each text that is there. For `build-2`, failing that, one like it, such as `build-1`."""
        self.feed(b"", is_last=True)
        return self._found
