"""The manual's own lines, for tests to run."""

import re
from pathlib import Path

SECRET = "5f1c0e7a9b3d4c68a2e1f0b7d6c5a493"


def lines_of(page, holding):
    """The one code block of a page that holds a text."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    [block] = [b for b in re.findall(r"```\w+\n(.*?)```", text, re.DOTALL) if holding in b]
    return block.replace("SECRET", SECRET)
