"""`[sites.NAME]` in bee.toml: each site's target and options."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from bee.discovery.targets import seen_from
from bee.errors import InvalidInput
from bee.jobs.options import Options, Repeatable
from bee.settings import config_path, read_config
from bee.sites.recurrence import Recurrence
from bee.validation import first_problem

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_VARIABLE = re.compile(r"\$(\$?)\{(?:(\w+)\})?", re.ASCII)
_FOR_ONE_RUN = ("at", "dry_run", "idempotency_key", "site")
_SHORTEST_SECRET = 4


class _Keys(Options):
    target: Repeatable = Field([], repr=False)
    notify: Repeatable = Field([], repr=False, max_length=20)
    every: float | None = None
    cron: str | None = None
    timezone: str = "UTC"


class SiteFile:
    def __init__(self) -> None:
        self.path = config_path()
        self._tables = read_config(self.path).get("sites", {})
        if not isinstance(self._tables, dict):
            raise InvalidInput(f"{self.path}, key sites: write each site as [sites.NAME].")

    def all(self) -> list["SiteEntry"]:
        return [self.named(name) for name in self._tables]

    def named(self, name: str) -> "SiteEntry":
        if name not in self._tables:
            known = f"choose from {', '.join(self._tables)}" if self._tables else "add one"
            raise InvalidInput(f"Option site: {self.path} has no [sites.{name}]: {known}.", "site")
        return SiteEntry(self.path, name, self._tables[name])


class SiteEntry:
    """One site, checked, with its variables put in and its paths made absolute."""

    def __init__(self, path: Path, name: str, table: object) -> None:
        self.name, self._path, self._folder = name, path, path.absolute().parent
        self._values: dict[str, str] = {}
        with self.mistakes_named():
            if not _NAME.fullmatch(name) or not isinstance(table, dict):
                raise InvalidInput("Write it as [sites.NAME], with letters, digits and dashes.")
            keys = _checked({key: self._expanded(key, value) for key, value in table.items()})
            self.targets = [seen_from(self._folder, text) for text in keys.target]
            self.when, self.notify = _recurrence(keys), list(dict.fromkeys(keys.notify))
        given = keys.model_dump(include=keys.model_fields_set & set(Options.model_fields))
        self.keywords: dict[str, Any] = given | self._paths_in(keys, set(given)) | {"site": name}

    @contextmanager
    def mistakes_named(self, but: frozenset[str] = frozenset()) -> Iterator[None]:
        """`but` are options that the caller gave. No message shows a variable's value."""
        try:
            yield
        except InvalidInput as error:
            if error.field in but:
                raise
            problem = str(error).removeprefix(f"Option {error.field}: ")
            for value in sorted(self._values, key=len, reverse=True):
                problem = _without(value, problem, self._values[value])
            key = f", key {error.field}" if error.field else ""
            where = f"{self._path}, site {self.name}{key}"
            raise type(error)(f"{where}: {problem}", error.field) from None

    def _expanded(self, key: str, value: object) -> object:
        if isinstance(value, dict):
            return {name: self._expanded(key, item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._expanded(key, item) for item in value]
        if isinstance(value, str):
            return _VARIABLE.sub(lambda match: self._value_of(key, match), value)
        return value

    def _value_of(self, key: str, match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if not match[2]:
            raise InvalidInput("write a variable as ${NAME}, and a plain ${ as $${.", key)
        if not (value := os.environ.get(match[2], "").strip()):
            raise InvalidInput(f"the variable {match[2]} is not set, or is empty.", key)
        if len(value) >= _SHORTEST_SECRET:
            self._values[value] = match[0]
        return value

    def _paths_in(self, keys: _Keys, given: set[str]) -> dict[str, object]:
        def absolute(name: str, folder: Path = self._folder) -> str:
            return str(folder / Path(name).expanduser())

        def with_files(lines: list[str]) -> list[str]:
            return [f"@{absolute(one[1:])}" if one.startswith("@") else one for one in lines]

        bundle, escaped = keys.ca_bundle, Path(glob.escape(str(self._folder)))
        paths = {
            "traffic": [absolute(pattern, escaped) for pattern in keys.traffic],
            "header": with_files(keys.header),
            "refresh_header": with_files(keys.refresh_header),
            "ca_bundle": absolute(bundle) if bundle and "-----BEGIN" not in bundle else bundle,
        }
        return {key: value for key, value in paths.items() if key in given}


def _without(value: str, message: str, variable: str) -> str:
    """A message may have the value escaped, in lower case, or cut short."""
    for form in (repr(value)[1:-1], value):
        cuts = (form[:end] + "…" for end in range(min(len(form), len(message)), 0, -1))
        for shown in (form, *(cut for cut in cuts if cut in message)):
            message = re.sub(re.escape(shown), variable, message, flags=re.IGNORECASE)
    return message


def _checked(table: dict[str, object]) -> _Keys:
    for key in _FOR_ONE_RUN:
        if key in table:
            raise InvalidInput("a site cannot have it, as it is for one run.", key)
    try:
        keys = _Keys.model_validate(table)
    except ValidationError as error:
        key, problem = first_problem(error, _Keys)
        raise InvalidInput(f"{problem}.", key.partition(".")[0]) from None
    if not (keys.target or keys.page):
        raise InvalidInput('is missing: add one, as in target = "https://example.com".', "target")
    return keys


def _recurrence(keys: _Keys) -> Recurrence | None:
    if keys.every is None and keys.cron is None:
        if "timezone" in keys.model_fields_set:
            raise InvalidInput("applies only with cron.", "timezone")
        return None
    if keys.keep:
        raise InvalidInput("cannot go with every or cron: a kept site needs no schedule.", "keep")
    when = Recurrence(keys.every, keys.cron, keys.timezone)
    when.first(datetime.now(UTC))
    return when
