"""The commands with their arguments and options. Runs in the Bee that is being read."""

import re
import runpy
import sys
from contextlib import suppress
from unittest.mock import patch

from typer.core import TyperGroup


def read_commands():
    # Help does not say what can be repeated, so catch the parser that `python -m bee` builds.
    with (
        patch.object(TyperGroup, "main", autospec=True, return_value=0) as main,
        patch.object(sys, "argv", ["bee", "--help"]),
        suppress(SystemExit),
    ):
        runpy.run_module("bee", run_name="__main__")
    return dict(_walk("bee", main.call_args.args[0]))


def _walk(name, command):
    context = command.context_class(command)
    parameters = [one for one in command.get_params(context) if one.name != "help"]
    arguments = [one for one in parameters if one.param_type_name == "argument"]
    options = [one for one in parameters if one not in arguments]
    described = {
        "arguments": [_describe(one, context) for one in arguments],
        "options": {
            flag: _describe(one, context)
            for one in options
            for flag in one.opts + one.secondary_opts
        },
        "demands": [f"argument {n}" for n, one in enumerate(arguments, 1) if one.required]
        + [one.opts[0] for one in options if one.required],
    }
    yield name, described
    for word, inner in getattr(command, "commands", {}).items():
        yield from _walk(f"{name} {word}", inner)


def _describe(parameter, context):
    described = {"switch": getattr(parameter, "is_flag", False), "default": parameter.default}
    if parameter.multiple or parameter.nargs == -1:
        described["repeats"] = True
    usage = (parameter.get_help_record(context) or [""])[0]
    if choices := re.search(r"<([\w-]+(?:\|[\w-]+)+)>", usage):
        described["choices"] = choices[1].split("|")
    return described
