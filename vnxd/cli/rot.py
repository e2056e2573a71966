"""The `vnxd rot` command."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from vnxd.cli import transcripts
from vnxd.cli.options import Parsed, find_home, given_config, json_option, locating, print_json, say
from vnxd.core.errors import VnxdError
from vnxd.core.model.status import TerminalStatus
from vnxd.host import files, text
from vnxd.insight import example, loss
from vnxd.insight.rot import RotReport, Transcript, analyse
from vnxd.ui import document
from vnxd.ui import rot as layout


def _percentage(given: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= (pct := float(given.removesuffix("%"))) <= 100:
            return pct
    raise ValueError("give a percentage from 0 to 100")


@click.command()
@click.argument("subject", metavar="[FILE | TERMINAL]", type=click.Path(allow_dash=True), required=False)
@click.option("--file", type=click.Path(allow_dash=True), help="The transcript, even if it is named like T2.")
@click.option("--demo", is_flag=True, help="Judge a made-up session.")
@click.option("--strict", is_flag=True, help="Also count whole reads of changed files, and unused output.")
@click.option("--compactions", is_flag=True, help="Show what each compaction dropped.")
@click.option("--handover", type=click.Path(path_type=Path), help="Show what this handover dropped.")
@click.option("--model", help="Forecast for this model, in place of the transcript's.")
@click.option(
    "--window", type=click.IntRange(1000), help="Forecast for a context window of this many tokens."
)
@click.option(
    "--threshold", type=Parsed("percent", _percentage), help="Exit with 1 if the rot is above this."
)
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@click.option("--serve", is_flag=True, help="Offer a page on loopback, to pick or paste a transcript in.")
@click.option("--port", type=click.IntRange(0, 65535), help="For --serve. Default: any that is free.")
@json_option
@locating
def rot(
    subject: str | None,
    file: str | None,
    demo: bool,
    strict: bool,
    compactions: bool,
    handover: Path | None,
    model: str | None,
    window: int | None,
    threshold: float | None,
    markdown: bool,
    serve: bool,
    port: int | None,
    as_json: bool,
) -> None:
    """Show how much of a session's context is dead weight. It needs no daemon.

    It reads the logs of Claude Code, Codex and Gemini CLI, and a JSON list of messages; `-` is standard
    input. With no argument it takes the newest Claude Code transcript.

    \b
    Examples:
      vnxd rot T2
      vnxd rot session.jsonl --threshold 40 --markdown
      vnxd rot --demo --compactions
    """
    for choices in (
        {"FILE": subject, "--file": file, "--demo": demo, "--serve": serve},
        {
            "--compactions": compactions,
            "--handover": handover,
            "--threshold": threshold is not None,
            "--serve": serve,
        },
        {"--compactions": compactions, "--handover": handover, "--strict": strict},
        {"--json": as_json, "--markdown": markdown, "--serve": serve},
    ):
        if len(chosen := [name for name, given in choices.items() if given]) > 1:
            raise click.UsageError(f"{' and '.join(chosen)} do not go together")
    if serve:
        _serve(port or 0, functools.partial(analyse, model=model, strict=strict, **_terms(window)))
        return
    if port is not None:
        raise click.UsageError("--port is for --serve")
    terminal = transcripts.terminal(find_home(), subject) if subject else None
    transcript = _choose(terminal.transcript_path if terminal else subject or file, demo, handover)
    report: RotReport | loss.LossReport
    if handover:
        report = loss.handover_loss(transcript, _handover_text(handover))
    elif compactions:
        report = loss.compaction_losses(transcript)
    else:
        report = analyse(
            transcript, model=model, strict=strict, **_terms(window, None if model else terminal)
        )
    if demo:
        report = msgspec.structs.replace(report, file="the demo")
    _print(report, markdown, as_json)
    if isinstance(report, RotReport) and threshold is not None and report.rot_pct > threshold:
        say(f"The rot is {report.rot_pct:g}%, above the threshold of {threshold:g}%.")
        sys.exit(1)


def _serve(port: int, judge: Callable[[bytes], RotReport]) -> None:
    from vnxd.ui.rot_server import Server

    with Server(port, judge) as server, contextlib.suppress(KeyboardInterrupt):
        say("Open this page; Ctrl-C stops it.")
        click.echo(server.url)
        server.serve_forever()


def _choose(given: str | None, demo: bool, handover: Path | None) -> Transcript:
    if demo:
        say("This is a made-up session.")
        return example.transcript()
    if given is not None:
        return sys.stdin.buffer if given == "-" else given
    found = transcripts.of_handover(find_home(), handover) if handover else transcripts.newest()
    say(f"{'Its session' if handover else 'The newest Claude Code transcript'} is {text.visible(str(found))}")
    return found


def _handover_text(path: Path) -> str:
    try:
        return text.decode(files.read_written(path))
    except ValueError as error:
        raise VnxdError(f"cannot read {path} as a handover: {error}") from None


def _terms(window: int | None, terminal: TerminalStatus | None = None) -> dict[str, Any]:
    """Return the window and the threshold to judge by: the terminal's own, or else the project's."""
    if terminal and terminal.rotate_at_tokens and not window:
        return {
            "window": terminal.context_window,
            "rotate_pct": 100,
            "rotate_tokens": terminal.rotate_at_tokens,
        }
    config = find_home().config(given_config())
    if not config and not any(name.startswith("VNXD_ROTATION") for name in os.environ):
        return {"window": window}  # Importing the settings would take longer than judging most logs.
    from vnxd import settings

    rotation = settings.load(config).rotation
    return {"window": window, "rotate_pct": rotation.rotate_pct, "rotate_tokens": rotation.rotate_tokens}


def _print(report: RotReport | loss.LossReport, markdown: bool, as_json: bool) -> None:
    blocks = layout.rot(report) if isinstance(report, RotReport) else layout.losses(report)
    if as_json:
        print_json(msgspec.to_builtins(report))
    elif markdown:
        click.echo(document.as_markdown(blocks))
    else:
        from rich.console import Console

        Console().print(document.for_terminal(blocks))
