"""The `vnxd diff` command."""

import os
import subprocess
import sys
from pathlib import Path

import click
import msgspec

from vnxd.cli import suggestions
from vnxd.cli.options import find_home, json_option, locating, print_json, say
from vnxd.cli.pager import no_pager_option, paged
from vnxd.client import diff as client
from vnxd.client import ids
from vnxd.host import git


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument(
    "words", metavar="ID [PATH]...", nargs=-1, required=True, shell_complete=suggestions.dispatches()
)
@click.option("--stat", is_flag=True, help="Show only how much each file has changed.")
@no_pager_option
@json_option
@locating
def diff(words: tuple[str, ...], stat: bool, no_pager: bool, as_json: bool) -> None:
    """Show what a dispatch has changed, even while it runs.

    Its predecessors' work is left out. Other options go to `git diff`, such as --name-only, --word-diff,
    -U10 or --color.

    \b
    Example:
      vnxd diff login-fix --stat -- src
    """
    options = ["--stat"] * stat + [each for each in words if each.startswith("-")]
    if not (names := [each for each in words if not each.startswith("-")]):
        raise click.UsageError("name the dispatch whose changes to show")
    home, (dispatch_id, *paths) = find_home(), names
    dispatch_id = ids.resolve(home, dispatch_id)
    if as_json:
        print_json(msgspec.to_builtins(client.diff(home, dispatch_id, paths, _directory(home.root))))
        return
    found = client.changes(home, dispatch_id)
    if all(each.base == each.head for each in found):
        say(f"{dispatch_id} has changed nothing.")
    elif paths and not any(_touches(_directory(home.root), each, paths) for each in found):
        say(f"{dispatch_id} has changed nothing in {', '.join(paths)}.")
    status = 0
    with paged(home.root, off=no_pager) as output:
        environment = os.environ | ({"GIT_PAGER_IN_USE": "true"} if sys.stdout.isatty() else {})
        for each in found:
            if found[1:] and not any(option.startswith(("--name", "--num", "-z")) for option in options):
                output.write(f"\nAttempt {each.attempt}\n\n".encode()[each is found[0] :])
                output.flush()
            command = ["git", "--no-pager", "diff", *options, each.base, each.head, "--", *paths]
            done = subprocess.run(
                command, cwd=_directory(home.root), stdout=output, env=environment, check=False
            )
            status = max(status, done.returncode)  # It is negative if the reader has quit.
    sys.exit(status)


def _touches(directory: Path, change: client.Change, paths: list[str]) -> bool:
    return not git.succeeds(directory, "diff", "--quiet", change.base, change.head, "--", *paths)


def _directory(root: Path) -> Path:
    """Return the directory that paths are relative to: this one, if it is in the project's repository."""
    here, there = git.find(Path.cwd()), git.find(root)
    return Path.cwd() if here and there and here.common_dir == there.common_dir else root
