"""The `--since` option."""

from collections.abc import Callable

import click

from vnxd.cli.options import F, Parsed
from vnxd.host.moments import parse_moment


def since_option(description: str) -> Callable[[F], F]:
    return click.option("--since", type=Parsed("when", parse_moment), help=description)
