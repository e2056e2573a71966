"""Options and arguments that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from vnxd.core import notation
from vnxd.core.errors import VnxdError
from vnxd.host import paths

F = TypeVar("F", bound=Callable[..., Any])


def _remember(ctx: click.Context, parameter: click.Parameter, value: Path | None) -> None:
    if value:
        ctx.meta[f"vnxd.{parameter.name}"] = value.expanduser().absolute()


def _change_directory(_: click.Context, __: click.Parameter, directory: Path | None) -> None:
    if directory:
        paths.enter(directory)


def locating(command: F) -> F:
    """Add `-C`, `--home` and `--config`, which may stand before the command's name or after it."""
    for flag, kind, text in (
        ("--config", "FILE", "The settings file. One that lies in a project selects that project."),
        ("--home", "DIR", "The directory that holds the queue and the ledger."),
    ):
        path = click.Path(path_type=Path)
        command = click.option(
            flag, type=path, metavar=kind, expose_value=False, is_eager=True, callback=_remember, help=text
        )(command)
    return click.option(
        "-C",
        "directory",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="DIR",
        expose_value=False,
        is_eager=True,
        callback=_change_directory,
        help="Run as if started in this directory.",
    )(command)


def _located(name: str) -> Path | None:
    given: Path | None = click.get_current_context().meta.get(f"vnxd.{name}")
    return given or paths.from_variable(f"VNXD_{name.upper()}")


def find_home() -> paths.Home:
    """Find the home. A mistyped `--config` is refused, as it would mean whichever project is here."""
    home, config = given_home(), given_config()
    found = paths.locate(Path.cwd(), home, config)
    missing = config and not config.exists() and not config.resolve().is_relative_to(found.root)
    if missing and not home and click.get_current_context().command.name not in ("init", "doctor"):
        raise VnxdError(f"cannot read {config}: there is no such file; check --config or VNXD_CONFIG")
    return found


def given_home() -> Path | None:
    return _located("home")


def given_config() -> Path | None:
    return _located("config")


class Parsed(click.ParamType[Any]):
    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


DURATION = Parsed("duration", notation.parse_duration)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def say(message: str) -> None:
    """Print a message to standard error, so that standard output is only ever data."""
    click.echo(message, err=True)
