"""The `vnxd handover` command."""

import json
import sys
from pathlib import Path

import click

from vnxd.agents.transcripts.source import Source
from vnxd.cli import output, transcripts
from vnxd.cli.options import find_home, json_option, locating, say
from vnxd.host import text
from vnxd.prompts import sections
from vnxd.prompts.handover import rebuild


@click.command()
@click.option(
    "--from", "given", metavar="FILE", required=True, help="A transcript, or a terminal such as T2."
)
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Whose git state to include. Default: where the session worked, or else here.",
)
@click.option(
    "--output",
    "-o",
    "target",
    type=click.Path(readable=False),
    metavar="FILE",
    default="-",
    help="Write it here. Default: -, which prints it.",
)
@json_option
@locating
def handover(given: str, workspace: Path | None, target: str, as_json: bool) -> None:
    """Rebuild a handover from a transcript and the git state. It needs no daemon.

    \b
    Example:
      vnxd handover --from session.jsonl -o HANDOVER.md
    """
    home = find_home()
    terminal = transcripts.terminal(home, given)
    transcript = (terminal and terminal.transcript_path) or (sys.stdin.buffer if given == "-" else given)
    source = Source(transcript)
    content = text.visible(rebuild(source, home, workspace))
    if source.unreadable:
        say(f"Left out, being cut or odd: {source.unreadable:,} of its lines.")
    found = {"file": source.name, "handover": content, "sections": sections.split(content)}
    result = json.dumps(found, indent=2) if as_json else content
    spare = {"the transcript": transcript, "the ledger": home.ledger}
    output.write(target, f"{result}\n", "the handover", spare=spare, mode=0o644)
