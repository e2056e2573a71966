"""The `vnxd add` command."""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from vnxd import settings
from vnxd.cli import suggestions
from vnxd.cli.add_arguments import files_named
from vnxd.cli.options import DURATION, Parsed, find_home, given_config, given_home, locating, say
from vnxd.cli.terminal_argument import TERMINAL
from vnxd.client import shared_queue
from vnxd.client.drafts import read_drafts
from vnxd.client.intake import await_intake
from vnxd.core import notation
from vnxd.core.errors import VnxdError
from vnxd.host import control, files, lock, paths
from vnxd.host.paths import Home
from vnxd.host.text import visible
from vnxd.queue import fields, formats, scan
from vnxd.queue.fields import BadDispatch
from vnxd.queue.submit import Submission, submit
from vnxd.queue.validator import Terms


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
@click.option("--fresh", is_flag=True, help="Start in a clean session.")
@click.option("--shared", is_flag=True, help="Let any host of the cluster run it.")
@click.option("--timeout", type=DURATION)
@click.option("--metric", type=_field("metric"), metavar="NAME", help="Make it a fork, scored by this check.")
@click.option("--goal", type=_field("goal"), metavar="max|min")
@click.option("--budget", type=_field("budget"), help="A fork's, such as '2M tokens' or 90m.")
@click.option("--retries", type=click.IntRange(0, 100))
@locating
def add(words: tuple[str, ...], sources: tuple[Path, ...], dispatch_id: str | None, **options: Any) -> None:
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
    terms = _terms(home)
    given = {name: value for name, value in options.items() if value not in (None, ()) and value is not False}
    submissions = []
    for path in (*named,) or (None,):
        stem = scan.stem(path) if path and str(path) != "-" and (path.is_file() or path.is_dir()) else None
        try:
            for read in read_drafts(path) if path else formats.parse("", os.fsencode(" ".join(words))):
                draft = replace(read, fields=read.fields | given, id=dispatch_id or read.id)
                terms.check(terms.resolve(draft))
                submissions.append(Submission(draft, stem))
        except BadDispatch as error:
            raise VnxdError(f"cannot queue {path or 'that'}: {visible(str(error))}") from None
    _require_watched(home)
    home.create()
    ids: list[str] = []
    try:
        ids.extend(submit(home, submissions, lambda name: _is_shared(home, name)))
    finally:  # If the disk fills half way, it still says which were queued.
        click.echo("".join(f"{name}\n" for name in ids), nl=False)
    for name, submission in zip(ids, submissions, strict=True):
        if terms.resolve(submission.draft)["shared"] and lock.holder(home):
            _see_published(home, name)
    if not lock.holder(home):
        say(f"vnxd is not running; the work waits for `vnxd start` in {home.root}.")


def _require_watched(home: Home) -> None:
    """Refuse a home in which no daemon is likely ever to look."""
    config = given_config()
    if config and not home.is_project() and not given_home() and config.resolve().parent != home.root:
        raise VnxdError(
            f"cannot tell which project to queue that for: neither {home.root} nor {config} is in one; "
            "run this in the project, or `vnxd init` to make one here"
        )
    linked = Home((home.root / paths.LINK_NAME).resolve(), home.root)
    if given_home() and not home.lock.exists() and lock.holder(linked):
        raise VnxdError(
            f"cannot queue that in {home.path}: the daemon of {home.root} reads {linked.path}; "
            "check --home or VNXD_HOME"
        )


def _see_published(home: Home, dispatch_id: str) -> None:
    """So that the next command finds it, on whichever host that runs."""
    try:
        await_intake(home, dispatch_id)
        shared_queue.look_up(home, dispatch_id)
    except VnxdError as error:
        say(f"{dispatch_id} will be published later, as {error}")


def _terms(home: Home) -> Terms:
    """The running daemon's, which may have other settings than this shell."""
    terms = Terms.of(settings.load(home.config(given_config())), home.root)
    try:
        status = control.ask(home, "status")
    except VnxdError:
        return terms
    standing = {each["name"]: each for each in status["terminals"] if each["lane"] == "session"}
    gate = standing.get(os.environ.get("VNXD_TERMINAL"), {}).get("gate_path")
    if gate and not files.read_text(Path(gate)):
        raise VnxdError(
            f"this session is due for rotation, and queues no more work until it has written {gate}"
        )
    if set(terms.checks) - set(status["checks"]):
        say("The settings have checks that the daemon has not read yet; run `vnxd reload`.")
    unseen = set(status["checks"]) - set(terms.checks)
    metrics, clustered = {*terms.metrics, *unseen}, bool(status.get("cluster"))
    return Terms(
        terms.defaults, list(standing), status["checks"], metrics, root=home.root, clustered=clustered
    )


def _is_shared(home: Home, dispatch_id: str) -> bool:
    with contextlib.suppress(VnxdError):
        return bool(shared_queue.look_up(home, dispatch_id))
    return False
