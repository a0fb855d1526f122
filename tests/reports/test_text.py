import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bee.text import printable, spreadsheet_cell

pytestmark = pytest.mark.unit


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2Jgone", r"\x1b[2Jgone"),
        ("\x9b31m", r"\x9b31m"),
        ("one\r\ntwo", r"one\r\ntwo"),
        ("abc\u202edef\u2066", r"abc\u202edef\u2066"),
        ("half \udcff", r"half \udcff"),
    ],
)
def test_characters_that_drive_a_terminal_are_spelled_out(text, shown):
    assert printable(text) == shown


def test_text_in_any_script_is_left_alone():
    text = "bücher 日本語 שלום [bold] 100%"
    assert printable(text) == spreadsheet_cell(text) == text


@given(st.text(st.characters()))
def test_no_control_format_or_line_breaking_character_survives(text):
    categories = {unicodedata.category(char) for char in printable(text)}
    assert not categories & {"Cc", "Cf", "Cs", "Zl", "Zp"}


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", "\uff1d1"])
def test_a_cell_never_starts_a_formula(text):
    assert spreadsheet_cell(text) == f"'{printable(text)}"


def test_an_empty_cell_stays_empty():
    assert spreadsheet_cell("") == ""
