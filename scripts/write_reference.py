"""Writes the manual's pages on commands, options and settings, from the code that defines them."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from bee.cli.app import app_with
from bee.cli.help import COMMANDS, OPTIONS
from bee.jobs.options import Options
from bee.settings import Settings

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_NOTICE = "<!-- Written by `make docs`. Change the code, and not this page. -->"
_MORE = {
    "Replacing a release, and checking it": "[Replacing pages](../why/replacing.md)",
    "Which pages": "[Pages](pages.md)",
    "As which visitors": "[Requests](requests.md#profiles)",
    "Reaching the site": "[Requests](requests.md#nodes-and-credentials)",
    "Pace and patience": "[Scheduling](../why/scheduling.md)",
}
_OPTIONS_TEXT = """These are for `bee warm` and `bee schedule add`. Python, HTTP and `bee.toml` have
the same, with underscores for dashes.

A value past its limit is refused. A text may have 8,192 characters, and an option that is
repeatable, but for `--page`, 200 values. `--at` takes the years 2000 to 2200. An organisation has
[tighter bounds](http-api.md#bounds)."""
_SETTINGS_TEXT = """Arguments to `Bee()` overrule `BEE_*` variables, which overrule `bee.toml`. An
empty variable counts as unset. Bee reads `bee.toml` in the working folder, or the file that the
variable `BEE_CONFIG` names. A key there is a variable's name in lower case, without `BEE_`, as in
`max_consumers = 40`, and an unknown key is an error. The file also holds [named sites](sites.md).

Retries, credentials and profiles are read where a job is submitted, and stored with it. The rest
are read by each worker as it starts, so give all workers the same ones.

For `BEE_CELERY_CONFIG`, [`celeryconfig.py`](../../celeryconfig.py) is a working example, and says
what to leave alone. Bee reads no such file unless it is named."""


def pages() -> dict[Path, str]:
    bee = typer.main.get_command(app_with(None))
    written = {
        "commands": _commands(bee),
        "options": _options(bee.commands["warm"]),  # type: ignore[attr-defined]
        "settings": _settings(),
    }
    return {
        FOLDER / f"{name}.md": "\n\n".join([f"# {name.title()}", _NOTICE, *blocks]) + "\n"
        for name, blocks in written.items()
    }


def _commands(bee: Any) -> Iterator[str]:
    yield "`bee COMMAND --help` says the same. [Results](results.md) has exit statuses and formats."
    for title, names in COMMANDS.items():
        yield f"## {title}"
        for name in names:
            command = bee.commands[name]
            parts = getattr(command, "commands", {"": command})
            for part, one in parts.items():
                yield from _command(f"bee {name} {part}".strip(), one)


def _command(name: str, command: Any) -> Iterator[str]:
    yield f"### {name}"
    text, _, _examples = inspect.cleandoc(command.help).partition("\b")
    yield " ".join(text.split())
    if name == "bee org set":
        yield "It takes the options of `bee org create`."
        return
    rows = _help_rows(command)
    if shared := [one for one in rows if one in Options.model_fields and hasattr(command, "only")]:
        which = ", ".join(f"`{rows[one][0].split()[0]}`" for one in shared)
        yield f"It takes [the options of a job](options.md){f': {which}' if command.only else ''}."
    if own := [(f"`{rows[one][0]}`", rows[one][1]) for one in rows if one not in shared]:
        yield _table(("Argument", "Meaning"), own)


def _options(warm: Any) -> Iterator[str]:
    yield _OPTIONS_TEXT
    rows, schemas = _help_rows(warm), Options.model_json_schema()["properties"]
    for title, names in OPTIONS.items():
        yield f"## {title}"
        listed = [
            (f"`{rows[name][0]}`", rows[name][1], _limits(schemas[name]))
            for name in names
            if name in schemas
        ]
        yield _table(("Option", "Meaning", "Limit"), listed)
        if title in _MORE:
            yield f"{_MORE[title]} says more."


def _settings() -> Iterator[str]:
    yield _SETTINGS_TEXT
    schemas = Settings.model_json_schema()["properties"]
    rows = [
        (f"`BEE_{name.upper()}`", _shown(field.default), field.description, _limits(schemas[name]))
        for name, field in Settings.model_fields.items()
    ]
    yield _table(("Variable", "Default", "Meaning", "Limit"), rows)


def _help_rows(command: Any) -> dict[str, tuple[str, str]]:
    context = typer.Context(command)
    rows = {one.name: one.get_help_record(context) for one in command.get_params(context)}
    return {
        name: (
            re.sub(r" <(str|int|list.*)>$", "", row[0]),
            row[1].replace("[required]", "").strip(),
        )
        for name, row in rows.items()
        if row and name != "help"
    }


def _limits(schema: Mapping[str, Any]) -> str:
    rules = {key: value for kind in schema.get("anyOf", [schema]) for key, value in kind.items()}
    words = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "up to"}
    limits = [f"{word} {rules[key]:,}" for key, word in words.items() if key in rules]
    if rules.get("maxLength", 8192) != 8192:
        limits.append(f"{rules['maxLength']:,} characters")
    return ", ".join(limits)


def _shown(default: object) -> str:
    if isinstance(default, dict):
        default = ",".join(f"{key}={value:g}" for key, value in default.items())
    return "" if default in (None, (), "") else f"`{str(default).lower()}`"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([(cell or "").replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page)
