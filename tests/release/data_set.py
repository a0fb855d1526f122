"""What one release wrote and showed, as kept in sets/VERSION. `record.py` makes it."""

import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import psycopg2

FOLDER = Path(__file__).with_name("sets")


@dataclass(frozen=True)
class DataSet:
    version: str

    def __str__(self):
        return self.version

    @property
    def folder(self):
        return FOLDER / self.version

    def read(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())

    def write(self, name, content):
        (self.folder / f"{name}.json").write_text(_laid_out(content) + "\n")

    def load_into(self, database_url):
        execute(database_url, (self.folder / "postgresql.sql").read_text())


ALL = [DataSet(folder.name) for folder in sorted(FOLDER.glob("*/"))]


def execute(database_url, statements):
    with closing(psycopg2.connect(database_url)) as connection:
        connection.autocommit = True
        connection.cursor().execute(statements)


def _laid_out(content, indent=""):
    """JSON with whatever is short on one line."""
    line = json.dumps(content)
    if len(line) <= 100 or not isinstance(content, dict | list):
        return line
    inner = indent + " "
    if isinstance(content, dict):
        items = [f"{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in content.items()]
    else:
        items = [_laid_out(item, inner) for item in content]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{line[-1]}"
