"""The flags of `warm` and `schedule add`, made from `bee.jobs.options`."""

from enum import Enum
from functools import cached_property
from inspect import Parameter, Signature
from typing import Annotated, Any, ClassVar, get_origin

import typer
from typer.core import TyperCommand

from bee.cli.help import OPTIONS, write_groups

_GIVEN = "bee.options"


class TakesOptions(TyperCommand):
    """Makes its flags only when it is used, as `bee --help` should not wait for pydantic."""

    left_out: ClassVar[tuple[str, ...]] = ()
    only: ClassVar[tuple[str, ...] | None] = None

    def get_params(self, ctx: Any) -> list[Any]:
        own = super().get_params(ctx)
        return [own[0], *self._flags, *own[1:]]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        argument, *options = self.get_params(ctx)
        with formatter.section("Arguments"):
            formatter.write_dl([argument.get_help_record(ctx)])
        rows = {one.name: one.get_help_record(ctx) for one in options}
        write_groups(formatter, {} if self.only else OPTIONS, rows)

    @cached_property
    def _flags(self) -> list[Any]:
        from bee.jobs.options import Options

        def command() -> None:
            """Typer makes flags from a function's signature."""

        names = self.only or Options.model_fields.keys() - self.left_out
        fields = {name: Options.model_fields[name] for name in sorted(names)}
        command.__annotations__ = {name: _annotation(name, field) for name, field in fields.items()}
        command.__signature__ = Signature(  # type: ignore[attr-defined]
            [
                Parameter(
                    name,
                    Parameter.KEYWORD_ONLY,
                    default=False if field.default is False else None,
                    annotation=command.__annotations__[name],  # Typer before 0.29.5 looks here.
                )
                for name, field in fields.items()
            ]
        )
        app = typer.Typer(add_completion=False)
        app.command()(command)
        return typer.main.get_command(app).params


def given_options(context: typer.Context) -> dict[str, Any]:
    """Checked here already, so that a mistake is named before any server is."""
    from bee.jobs.options import parse_options

    given: dict[str, Any] = context.meta.get(_GIVEN, {})
    if "site" not in given:
        parse_options(given)
    return given


def _annotation(name: str, field: Any) -> Any:
    """Values stay text, for the model to check."""
    kind, default, text, flags = field.annotation, field.default, field.description, []
    if kind is bool and not default:
        flags = [f"--{name.replace('_', '-')}"]
    if default:
        shown = "on" if default is True else default
        text += f" Default: {shown}."
    if get_origin(kind) is list:
        kind, text = list[str], f"{text} Repeatable."
    elif kind not in (bool, bool | None) and not isinstance(default, Enum):
        kind = str
    value = (field.json_schema_extra or {}).get("x-value")
    option = typer.Option(*flags, metavar=value, help=text, expose_value=False, callback=_keep)
    return Annotated[kind | None, option]


def _keep(context: typer.Context, parameter: typer.CallbackParam, value: Any) -> None:
    if value not in (parameter.default, (), []):
        context.meta.setdefault(_GIVEN, {})[parameter.name] = value
