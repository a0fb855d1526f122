"""The encoding that a document declares, by its first bytes or by name."""

import codecs

# UTF-32 goes first, because its mark starts like that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_ASCII = "<a>\\n+-"
BOM = "\ufeff"


def marked_encoding(head: bytes) -> str | None:
    """By the byte-order mark, which decoding then keeps, or by the zero bytes of UTF-16."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    zeros = [byte == 0 for byte in head[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None


def declared_encoding(head: bytes, *labels: str | None) -> str:
    """The mark wins, then the first usable label, then UTF-8."""
    if marked := marked_encoding(head):
        return marked
    for label in filter(None, labels):
        try:
            # Rules out Python's own codecs, and an unmarked "UTF-16" that was just read as ASCII.
            if _ASCII.encode().decode(label, "replace") == _ASCII:
                name = codecs.lookup(label).name
                return "cp1252" if name in ("ascii", "iso8859-1") else name  # As browsers do.
        except (LookupError, ValueError):
            continue
    return "utf-8"
