"""The `vnxd add` command."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from vnxd.cli import suggestions
from vnxd.cli.add_arguments import files_named
from vnxd.cli.options import (
    DURATION,
    Parsed,
    find_home,
    given_config,
    given_home,
    json_option,
    locating,
    print_json,
    say,
)
from vnxd.cli.terminal_argument import TERMINAL
from vnxd.client.add import enqueue, prepare, require_watched
from vnxd.core import notation
from vnxd.queue import fields, intake


def _field(name: str) -> Parsed:
    return Parsed(name, fields.PARSERS[name])


@click.command()
@click.argument("words", metavar="[TEXT | FILE... | -]", nargs=-1)
@click.option(
    "--file",
    "-f",
    "sources",
    type=click.Path(path_type=Path, allow_dash=True),
    multiple=True,
    help="Read this file.",
)
@click.option("--id", "dispatch_id", type=Parsed("id", fields.parse_id), help="Default: made from the text.")
@click.option("--priority", "-p", type=Parsed("P0..P3", notation.parse_priority))
@click.option("--terminal", "-t", type=TERMINAL, help="The terminal to prefer.")
@click.option("--pin", is_flag=True, help="Only ever run it on that terminal.")
@click.option(
    "--after",
    "-a",
    type=_field("after"),
    metavar="ID",
    multiple=True,
    shell_complete=suggestions.dispatches(),
    help="Wait for this to complete.",
)
@click.option(
    "--group", type=_field("group"), help="Run with the others of this name, in order, in one session."
)
@click.option(
    "--check", "checks", type=_field("checks"), metavar="NAME", multiple=True, help="A check from vnxd.toml."
)
@click.option("--base", type=_field("base"), metavar="BRANCH", help="The git branch to start from.")
@click.option("--stakes", type=_field("stakes"), metavar="low|normal|high")
@click.option("--lane", type=_field("lane"), metavar="session|spawn|headless")
@click.option("--provider", type=_field("provider"), help="Only a worker that runs this CLI.")
@click.option("--model", type=_field("model"), help="Only a worker that runs this model.")
@click.option("--type", type=_field("type"), help="Picks the rotation threshold and the cost forecast.")
@click.option("--role", type=_field("role"), help="A skill to activate, or a role to play.")
@click.option("--hold", is_flag=True, help="Wait for `vnxd release`.")
@click.option("--not-before", type=_field("not_before"), metavar="TIME", help="Such as 22:00 or 2h.")
@click.option("--fresh", is_flag=True, help="Start in a clean session.")
@click.option("--shared", is_flag=True, help="Let any host of the cluster run it.")
@click.option("--timeout", type=DURATION)
@click.option("--metric", type=_field("metric"), metavar="NAME", help="Make it a fork, scored by this check.")
@click.option("--goal", type=_field("goal"), metavar="max|min")
@click.option("--budget", type=_field("budget"), help="A fork's, such as '2M tokens' or 90m.")
@click.option("--retries", type=click.IntRange(0, 100))
@json_option
@locating
def add(
    words: tuple[str, ...], sources: tuple[Path, ...], dispatch_id: str | None, as_json: bool, **options: Any
) -> None:
    """Queue text, or each of some files, and print the ids. It works without the daemon too.

    \b
    Examples:
      vnxd add "Fix the login test" --priority P0
      vnxd add tasks/*.md
      git diff | sed '1i Review this:' | vnxd add
    """
    home = find_home()
    if sources and words:
        raise click.UsageError("give text or --file, not both; several files need no --file")
    if not sources and not words and sys.stdin.isatty():
        raise click.UsageError('give the text, as in `vnxd add "Fix the login test"`, or a file')
    named = sources or ([Path("-")] if words in ((), ("-",)) else files_named(words))
    given = {name: value for name, value in options.items() if value not in (None, ()) and value is not False}
    checked = prepare(
        home,
        named or " ".join(words),
        given,
        dispatch_id=dispatch_id,
        config=given_config(),
        terminal=os.environ.get("VNXD_TERMINAL"),
        notify=say,
    )
    require_watched(home, given_config(), given_home())

    def print_ids(ids: list[str]) -> None:
        if as_json:
            titles = (intake.title(each.submission.draft.instruction) for each in checked)
            print_json(
                [{"dispatch_id": name, "title": title} for name, title in zip(ids, titles, strict=False)]
            )
        else:
            click.echo("".join(f"{name}\n" for name in ids), nl=False)

    enqueue(home, checked, print_ids, say)
