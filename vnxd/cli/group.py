"""The table of commands. Each has a module of its name, which is imported only when it runs."""

import importlib
from typing import Any

import click

from vnxd import __version__
from vnxd.cli.options import locating
from vnxd.core.errors import nearest

SECTIONS = {
    "Everyday": ("start", "import", "add", "status", "list", "asks", "answer", "land"),
    "Review": ("show", "diff", "log", "retry", "clean", "report", "usage", "ledger"),
    "Steer": ("wait", "edit", "tell", "release", "cancel", "pause", "resume"),
    "Watch": ("top", "web", "attach", "peek"),
    "Context": ("rot", "rotate", "restart", "handover", "tune", "simulate"),
    "Set up": (
        "demo",
        "init",
        "doctor",
        "config",
        "parse",
        "alert",
        "service",
        "completion",
        "reload",
        "stop",
    ),
}
_NAMES = [name for section in SECTIONS.values() for name in section]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _NAMES:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(f"no command `{cmd_name}`; {nearest(cmd_name, _NAMES)}", ctx)
        name = f"{cmd_name}_" if cmd_name in ("import", "list") else cmd_name  # These are Python's own.
        command: click.Command = getattr(importlib.import_module(f"vnxd.cli.{name}"), name)
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        """Offer the commands' names alone.

        click would import each for its description, which takes over a second.
        """
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name) for name in _NAMES if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        room = max(map(len, _NAMES))
        for title, names in SECTIONS.items():
            commands = ((name.ljust(room), self.get_command(ctx, name)) for name in names)
            with formatter.section(title):
                formatter.write_dl([(name, each.get_short_help_str(66)) for name, each in commands if each])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="vnxd %(version)s")
@locating
def cli() -> None:
    """Keep a fleet of coding agents working for days without context rot.

    \b
    Example:
      vnxd start --detach && vnxd import TODO.md  # in the evening
      vnxd list && vnxd land --all --apply        # in the morning
    """
