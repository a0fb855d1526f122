"""Text from sites and users, made safe to store and to show."""

import unicodedata


def storable(text: str, length: int = 500) -> str:
    """Site text, cut to size and free of what PostgreSQL and JSON refuse."""
    return text[:length].replace("\0", "").encode(errors="replace").decode()


_FORMULA_SIGNS = ("=", "+", "-", "@")


def printable(text: str) -> str:
    """One line that cannot drive a terminal.

    Control, escape, bidirectional and other invisible characters are spelled out rather than
    dropped, so that two different texts never look the same.
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def spreadsheet_cell(text: str) -> str:
    """A CSV cell that no spreadsheet runs as a formula."""
    # Some spreadsheets skip leading spaces, and some take the full-width signs too.
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{printable(text)}" if first in _FORMULA_SIGNS else printable(text)


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 2 if seconds < 1 else 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min" if hours < 48 else f"{hours / 24:,.0f} days"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
