"""Finding the transcript that a person means."""

import contextlib
import os
from pathlib import Path

from vnxd import agents
from vnxd.agents.transcripts.source import NoTranscript, Source
from vnxd.client.status import get_status
from vnxd.core.errors import VnxdError
from vnxd.core.model.status import TerminalStatus
from vnxd.core.notation import parse_any_terminal
from vnxd.host.paths import Home
from vnxd.ledger.reader import Reader


def terminal(home: Home, word: str) -> TerminalStatus | None:
    """Return the last known status of the terminal that the word names. A file of that name comes first."""
    try:
        name = parse_any_terminal(word)
    except ValueError:
        return None
    if os.path.exists(word):
        return None
    terminals = {each.name: each for each in get_status(home).terminals}
    if name not in terminals:
        others = f"it has {', '.join(terminals)}" if terminals else "no fleet has run here"
        raise VnxdError(f"cannot find a file {word}, or {name} in the fleet of {home.root}; {others}")
    if not os.path.exists(terminals[name].transcript_path or ""):
        raise VnxdError(f"{name}'s session has no transcript yet; it gets one with its first prompt")
    return terminals[name]


def newest() -> Path:
    """Return the newest of Claude Code's transcripts that hold a conversation."""
    logs = [path for path in agents.get("claude").logs() if path.is_file()]
    for path in sorted(logs, key=os.path.getmtime, reverse=True):
        with contextlib.suppress(NoTranscript):
            Source(path)
            return path
    raise VnxdError(
        "cannot find a Claude Code transcript; name a file or a terminal, or try `vnxd rot --demo`"
    )


def of_handover(home: Home, handover: Path) -> Path:
    """Return the transcript of the session that a handover of this project's was written for."""
    reader = Reader(home.ledger)
    accepted = (row for _, row in reader.backwards(os.fsencode(handover.name)))
    session_id = next(
        (row["session_id"] for row in accepted if row["event_type"] == "handover_accepted"), None
    )
    for _, row in reader.backwards(session_id.encode()) if session_id else ():
        if row.get("session_id") == session_id and row.get("transcript_path"):
            return Path(row["transcript_path"])
    raise VnxdError(f"the ledger does not say which session wrote {handover}; name its transcript too")
