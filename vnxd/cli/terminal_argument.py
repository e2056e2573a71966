"""The argument that names a terminal, with its shell completion."""

import contextlib
from typing import Any

import click

from vnxd.cli import suggestions
from vnxd.cli.options import Parsed
from vnxd.core import notation


class _Terminal(Parsed):
    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        offered = []
        for name in suggestions.terminals(ctx, incomplete):
            with contextlib.suppress(ValueError):  # Not every command takes S1 or H1.
                offered.append(CompletionItem(self._parse(name)))
        return offered


TERMINAL = _Terminal("terminal", notation.parse_terminal)
ANY_TERMINAL = _Terminal("terminal", notation.parse_any_terminal)
