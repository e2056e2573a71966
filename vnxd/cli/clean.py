"""The `vnxd clean` command."""

from collections import Counter

import click
import msgspec
from rich.filesize import decimal

from vnxd.cli.options import find_home, json_option, locating, print_json
from vnxd.client import clean as client
from vnxd.host.replies import CleanedItem, CleanedKind

_NOUNS: dict[CleanedKind, tuple[str, str]] = {
    "branch": ("branch", "branches"),
    "worktree": ("worktree", "worktrees"),
    "set_aside": ("set-aside folder", "set-aside folders"),
    "run_files": ("folder of run files", "folders of run files"),
    "record": ("old record", "old records"),
}
_NAMED = ("branch", "worktree", "set_aside")


@click.command()
@click.option("--dry-run", "-n", is_flag=True, help="Only say what would be removed.")
@json_option
@locating
def clean(dry_run: bool, as_json: bool) -> None:
    """Remove merged branches, idle worktrees and spent run files.

    It never removes unmerged work, a handover or a receipt, and is safe while the fleet runs.

    \b
    Example:
      vnxd clean --dry-run
    """
    items = client.clean(find_home(), dry_run=dry_run)
    removed, kept = [each for each in items if not each.kept], [each for each in items if each.kept]
    if as_json:
        listed = msgspec.to_builtins({"removed": removed, "kept": kept})
        print_json({"dry_run": dry_run, "freed_bytes": sum(each.bytes for each in removed), **listed})
        return
    for each in (*removed, *kept):
        if each.kind in _NAMED:
            verb = ("Removed", "Would remove", "Kept", "Would keep")[2 * bool(each.kept) + dry_run]
            click.echo(f"{verb} {_NOUNS[each.kind][0]} {each.name}{f': {each.kept}' if each.kept else ''}")
    click.echo(_total(removed, dry_run) if removed else "There is nothing to remove.")


def _total(removed: list[CleanedItem], dry_run: bool) -> str:
    counts = Counter(each.kind for each in removed)
    things = ", ".join(f"{count:,} {_NOUNS[kind][count > 1]}" for kind, count in counts.items())
    return f"{'Would free' if dry_run else 'Freed'} {decimal(sum(each.bytes for each in removed))}: {things}."
