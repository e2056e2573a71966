"""The `vnxd import` command."""

import os
from pathlib import Path
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from vnxd.cli.options import (
    Parsed,
    find_home,
    given_config,
    given_home,
    json_option,
    locating,
    print_json,
    say,
)
from vnxd.client.add import require_watched
from vnxd.client.drafts import describe
from vnxd.client.importing import Imported, NewDispatch, import_plans, read_plans
from vnxd.host import lock
from vnxd.host.text import one_line, visible
from vnxd.queue.fields import PARSERS


@click.command("import")
@click.argument(
    "paths",
    metavar="FILE|DIR|-...",
    nargs=-1,
    required=True,
    type=click.Path(path_type=Path, allow_dash=True),
)
@click.option("--dry-run", "-n", is_flag=True, help="Show what would be queued, and queue nothing.")
@click.option("--in-order", is_flag=True, help="Have each item wait for the one before it.")
@click.option("--tag", "tags", metavar="NAME", multiple=True, help="Only this tag of a Task Master file.")
@click.option(
    "--check",
    "checks",
    type=Parsed("checks", PARSERS["checks"]),
    metavar="NAME",
    multiple=True,
    help="A check from vnxd.toml, for every item.",
)
@click.option("--hold", is_flag=True, help="Have every item wait for `vnxd release`.")
@json_option
@locating
def import_(
    paths: tuple[Path, ...],
    dry_run: bool,
    in_order: bool,
    tags: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Queue each open item of a backlog. Run again, it adds what is new.

    It reads Markdown checklists (plain, spec-kit's and Kiro's), Backlog.md, Task Master, Ralph's prd.json,
    beads and GitHub issues.

    \b
    Examples:
      vnxd import TODO.md --dry-run
      vnxd import .kiro/specs/login
      gh issue list --json number,title,body,labels,url | vnxd import -
    """
    home = find_home()
    if not dry_run:
        require_watched(home, given_config(), given_home())
    results = import_plans(
        home,
        read_plans(home, paths, tags=tags, in_order=in_order),
        {name: list(it) if isinstance(it, tuple) else it for name, it in options.items() if it},
        dry_run=dry_run,
        config=given_config(),
        terminal=os.environ.get("VNXD_TERMINAL"),
        notify=say,
    )
    new = [each for result in results for each in result.new]
    if as_json:
        print_json([describe(str(each.draft.id), each.draft, each.spec) for each in new])
    for result in results:
        width = max((cell_len(str(each.draft.id)) for each in result.new), default=0)
        for each in () if as_json else result.new:
            click.echo(_row(each, width))
        for line in (_summary(result, dry_run), *result.notes):
            say(visible(line))
    if new and not dry_run and not lock.holder(home):
        say(f"vnxd is not running; the work waits for `vnxd start` in {home.root}.")


def _row(new: NewDispatch, width: int) -> str:
    after, steps = new.spec.after, new.item.steps
    remarks = (
        "held" if new.spec.hold else "",
        f"with {steps} subtask{'s' * (steps > 1)}" if steps else "",
        f"after {', '.join(after) if len(after) < 4 else f'{len(after)} others'}" if after else "",
    )
    remark = f"  ({'; '.join(filter(None, remarks))})" if any(remarks) else ""
    name = set_cell_size(str(new.draft.id), width)
    return f"{name}  {new.spec.priority}  {one_line(new.item.title, 60)}{remark}"


def _summary(result: Imported, dry_run: bool) -> str:
    plan, count = result.plan, len(result.new)
    source = "Standard input" if plan.source == "-" else plan.source
    done = f"{'would queue' if dry_run else 'queued'} {count}" if count else "nothing to do"
    skipped = ", ".join(f"{number} {why}" for why, number in result.skipped.items())
    kind = ", ".join(filter(None, (plan.format, plan.part)))
    return f"{source} ({kind}): {done}{f'; skipped {skipped}' if skipped else ''}."
