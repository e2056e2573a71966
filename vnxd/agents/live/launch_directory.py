"""One launch's directory, through which the hooks and the daemon talk."""

import contextlib
import errno
import json
import os
import re
import select
import shlex
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vnxd.agents.transcripts.timeline import Stamps, Timeline
from vnxd.host import files

HEADLESS = "This agent is headless. What it says and does is shown here."
_INBOX_POLL_SECONDS = 0.05
_PIPE_SECONDS = 1.0
_ROOM_BYTES = 2**16
_LINE = re.compile(
    rb"(?P<payload>(?P<event>[A-Z]\w+)\.\d+\+*)(?: (?P<pid>\d+))?"
    rb"|(?P<note>told|denied|aside|once) (?P<key>\w+)"
)


@dataclass(frozen=True)
class Rule:
    """If the payload matches, journal the note and print the reply. No reply means no decision.

    With the note `once KEY` it answers once in a session, and not at all after the context note of that key.
    """

    pattern: str
    note: str = ""
    reply: dict[str, Any] | None = None
    unless: str = ""
    """A file. Once that has something in it, the rule is passed over."""

    def lines(self) -> list[str]:
        note = f"unless {self.unless}" if self.unless else self.note
        return [self.pattern, note, json.dumps(self.reply) if self.reply else ""]


@dataclass(frozen=True)
class ContextNoteRule:
    """Add these words to the agent's context, once in a session, even if hooks run in parallel."""

    key: str
    words: str

    def lines(self) -> list[str]:
        return [".", f"aside {self.key}", json.dumps(self.words)[1:-1]]


Verdicts = dict[str, list[Rule | ContextNoteRule]]


@dataclass(frozen=True)
class Event:
    name: str
    file: Path
    pid: int | None = None
    """The CLI process that ran the hook, if it says."""
    at: float = 0.0
    """On the launch's timeline."""

    def load(self) -> tuple[float, dict[str, Any]] | None:
        """Read the event's time and payload. A hook that runs as its agent is killed may get no payload."""
        try:
            payload = json.loads(self.file.read_bytes().decode(errors="replace"))
            return (self.at, payload) if isinstance(payload, dict) else None
        except (OSError, ValueError, RecursionError):
            return None

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self.file.unlink()


@dataclass(frozen=True)
class HandoverRequested:
    """A hook gave the model a rotation's handover request, and with `denied` also refused the tool."""

    denied: bool
    rotation_id: str


@dataclass(frozen=True)
class ContextNoteGiven:
    """A hook gave the model the context note with this key."""

    key: str


class LaunchDirectory:
    def __init__(self, directory: Path) -> None:
        self.path = directory
        self.journal = files.Tail(directory / "journal")
        self.garbled = False
        self.timeline = Timeline(directory / "timeline.json")
        self._stamps = Stamps(self.timeline)

    @property
    def inbox(self) -> Path:
        """A headless agent's prompts, each named by its reference."""
        return self.path / "inbox"

    def queue_prompt(self, ref: int, prompt: str) -> None:
        files.write(self.inbox / str(ref), prompt, durable=False)

    def is_full(self) -> bool:
        """Return whether the disk has no room for a hook's event, so that a missing one proves nothing."""
        probe = self.path / "room"
        try:
            files.write(probe, bytes(_ROOM_BYTES), durable=False)
            probe.unlink(missing_ok=True)
        except OSError as error:
            return error.errno in (errno.ENOSPC, errno.EDQUOT)
        return False

    def note_paste(self, ref: int, lead: str, text: str) -> None:
        with contextlib.suppress(OSError):
            files.write(self.path / "paste", json.dumps([ref, lead, text]), durable=False)

    def pasted(self, ref: int) -> tuple[str, str] | None:
        """Return what was last pasted for this prompt.

        Composed again after a restart, it may read otherwise.
        """
        with contextlib.suppress(ValueError):
            noted, lead, text = json.loads(files.read_text(self.path / "paste"))
            return (lead, text) if noted == ref else None
        return None

    def create(self, *, inbox: bool = False) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        (self.path / "events").mkdir(mode=0o700, parents=True)
        (self.path / "waiting").mkdir(mode=0o700)
        for script in ("hook.sh", "wait.sh"):
            files.write(self.path / script, Path(__file__).with_name(script).read_bytes(), durable=False)
        files.write(self.path / "call.sh", 'd=${0%/*} e=$1\n. "$d/hook.sh" 2>/dev/null\n', durable=False)
        self.journal.path.touch(mode=0o600)
        if inbox:
            self.inbox.mkdir()

    def command(self, event: str, *, waits: bool = False) -> str:
        """Shell code that runs the hook. It always succeeds, because exit status 2 would block the tool."""
        variables = f"d={shlex.quote(str(self.path))} e={event}"
        script = '"$d/wait.sh"' if waits else '"$d/hook.sh"'
        return f"{variables}; [ -r {script} ] && . {script} 2>/dev/null; true"

    def is_waiting(self, event: str) -> bool:
        """Return whether the hook of this event waits for a reply."""
        try:
            os.close(os.open(self.path / "waiting" / event, os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    def reply(self, event: str, reply: dict[str, Any] | None) -> None:
        """End the wait of this event's hook, if it still waits. No reply means no decision."""
        path, rest = self.path / "waiting" / event, f"{json.dumps(reply) if reply else ''}\n".encode()
        with contextlib.suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
            while rest and select.select([], [pipe], [], _PIPE_SECONDS)[1]:
                rest = rest[pipe.write(rest) or 0 :]

    def has_news(self) -> bool:
        """Return whether the journal has more than has been read."""
        return self.journal.path.stat().st_size > self.journal.offset

    def call(self, event: str) -> str:
        """Build the hook's call as one plain command, for a CLI that uses the user's shell or expands
        variables itself.
        """
        return f"/bin/sh {shlex.quote(str(self.path / 'call.sh'))} {event} || true"

    def announce(self, event: str, **payload: object) -> None:
        """Store an event for which the CLI has no hook."""
        name = f"{event}.{time.time_ns()}"
        files.write(self.path / "events" / name, json.dumps(payload), durable=False)
        with self.journal.path.open("a") as journal:
            journal.write(f"{name}\n")

    def prompts(self) -> Iterator[str]:
        """Yield each prompt in the inbox, once, for ever."""
        last = 0
        while True:
            for ref in sorted(int(path.name) for path in self.inbox.glob("[0-9]*")):
                if ref > last:
                    last = ref
                    yield files.read_text(self.inbox / str(ref))
            time.sleep(_INBOX_POLL_SECONDS)

    def read(self) -> Iterator[Event | HandoverRequested | ContextNoteGiven]:
        self._stamps.begin_reading()
        for line in self.journal.lines():
            match = _LINE.fullmatch(line)
            if not match:
                self.garbled = True
            elif match["note"] in (b"aside", b"once"):
                yield ContextNoteGiven(match["key"].decode())
            elif match["note"]:
                yield HandoverRequested(match["note"] == b"denied", match["key"].decode())
            else:
                file = self.path / "events" / match["payload"].decode()
                pid = int(match["pid"]) if match["pid"] else None
                yield Event(match["event"].decode(), file, pid, self._time_of(file))

    def _time_of(self, event: Path) -> float:
        try:
            return self._stamps.place(event.stat().st_mtime)
        except OSError:
            return 0.0

    def post(self, session_id: str, verdicts: Verdicts) -> None:
        for event, rules in verdicts.items():
            path = self.path / f"verdict.{event}"
            if not rules:
                path.unlink(missing_ok=True)
                continue
            lines = [f"{os.getpid()} {session_id}", *(line for rule in rules for line in rule.lines())]
            files.write(path, "\n".join(lines) + "\n", durable=False)

    def withdraw(self) -> None:
        for path in self.path.glob("verdict.*"):
            path.unlink(missing_ok=True)
