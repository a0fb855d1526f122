import re
from pathlib import Path

import pytest

from bee.cli.help import OPTIONS
from bee.jobs.options import Options
from scripts import write_reference

pytestmark = pytest.mark.unit
CHECKOUT = Path(__file__).parents[1]
PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]


def prose(page):
    return re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_what_make_docs_writes():
    for path, text in write_reference.pages().items():
        assert path.read_text() == text


def test_every_option_is_in_a_group_of_the_reference():
    assert set(Options.model_fields) <= {name for names in OPTIONS.values() for name in names}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = (CHECKOUT / "docs/README.md").read_text()
    pages = {str(page.relative_to(CHECKOUT / "docs")) for page in CHECKOUT.glob("docs/**/*.md")}
    assert pages - set(re.findall(r"\]\(([^)#]+)", index)) == {"README.md"}
