"""Bee's sentences, which are worded for the command line, as a page says them."""

import re

from markupsafe import Markup

from bee.jobs.options import Options
from bee.reports.html import with_code

_ON_THE_PAGE = {
    r"`bee resume \w+` goes on": "Resume goes on",
    r"`bee status` lists": "the page Jobs lists",
    r"the limit on the pace that `bee why` names": "the limit on the pace",
    r"\bLeave out --no-verify": "Set --verify to true",
    r"\bPass (?=--)": "Set ",
    r"\bpass (?=--)": "set ",
    r"^Option (\w+):": r"`\1`:",
}
# Past each part that is code already, to a flag.
_FLAG = re.compile(r"`[^`]*`|(?<!\S)--([a-z]+(?:-[a-z]+)*)")


def for_the_page(sentence: str) -> Markup:
    """A flag becomes its option's name, which the form and bee.toml both take."""
    for words, instead in _ON_THE_PAGE.items():
        sentence = re.sub(words, instead, sentence)
    return with_code(_FLAG.sub(_as_option, sentence))


def _as_option(found: re.Match[str]) -> str:
    name = (found[1] or "").replace("-", "_")
    return f"`{name}`" if name in Options.model_fields else found[0]
