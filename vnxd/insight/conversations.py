"""The home's copies of what was said in each session, since the CLIs delete their old transcripts.

`conversations/<terminal>/<session>.ndjson` has a `Session` on its first line, and an `Entry` on each other.
"""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from vnxd import agents
from vnxd.agents.transcripts import log
from vnxd.agents.transcripts.entries import Entry, EntryReader
from vnxd.host import files
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.ledger import reader


class Session(Struct, frozen=True, kw_only=True):
    """A session as its `session_started` has it, and where its transcript is now."""

    terminal: str
    session_id: str
    seq: int
    timestamp: str
    provider: str
    rotation_id: str | None = None
    transcript_path: str | None = None

    def reader(self) -> EntryReader | None:
        agent = agents.PROVIDERS.get(self.provider)
        return (
            EntryReader(Path(self.transcript_path), agent.tracer())
            if agent and self.transcript_path
            else None
        )


class Progress(Struct):
    """How far into the ledger the copies go, and each terminal's latest session at that point."""

    offset: int = 0
    latest: dict[str, Session] = {}

    @classmethod
    def load(cls, home: Home) -> "Progress":
        return log.decoder(cls)(files.read_text(home.conversations / "progress.json").encode()) or cls()

    def save(self, home: Home) -> None:
        home.conversations.mkdir(mode=0o700, exist_ok=True)
        files.write(home.conversations / "progress.json", msgspec.json.encode(self), durable=False)

    def advance(self, home: Home) -> Iterator[Session]:
        """Read on in the ledger, and yield each session that another has replaced."""
        tail = files.Tail(home.ledger, self.offset)
        for line, row in reader.rows(tail.lines(b'"transcript_path"')):
            known = self.latest.get(row.get("terminal", ""))
            if row["event_type"] == "session_started" and (session := _session(line)):
                yield from [known] if known else ()
                self.latest[session.terminal] = session
            elif known and known.session_id == row.get("session_id") and row.get("transcript_path"):
                self.latest[known.terminal] = replace(known, transcript_path=row["transcript_path"])
        self.offset = tail.offset if tail.found else 0  # The ledger is shorter, so it is another.


_session, _entry = log.decoder(Session), log.decoder(Entry)


def copy_path(home: Home, terminal: str, session_id: str) -> Path:
    return home.conversations / quote(terminal, safe="") / f"{quote(session_id, safe='')[:200]}.ndjson"


class Copy:
    """Keeps one session's copy up to date. Its time of change is set to that of the transcript."""

    def __init__(self, home: Home, session: Session) -> None:
        self.session, self._path = session, copy_path(home, session.terminal, session.session_id)
        self._reader: EntryReader | None = None
        self._copied: tuple[int, int] | None = None

    def update(self, secrets: Callable[[], Secrets]) -> None:
        """Copy what the transcript has gained. If that fails, it is tried again once there is more."""
        try:
            status = os.stat(self.session.transcript_path or "")
        except OSError:
            return
        if self._copied == (status.st_size, status.st_mtime_ns):
            return
        source, self._reader, self._copied = self._reader, None, (status.st_size, status.st_mtime_ns)
        if source and self._path.exists():
            with self._path.open("ab") as file:
                file.writelines(_lines(source.read(secrets())))
        elif source := self.session.reader():
            for directory in (self._path.parent.parent, self._path.parent):
                directory.mkdir(mode=0o700, exist_ok=True)
            files.write(self._path, b"".join(_lines(itertools.chain([self.session], source.read(secrets())))))
        else:
            return
        os.utime(self._path, ns=(status.st_atime_ns, status.st_mtime_ns))
        self._reader = source


def _lines(records: Iterable[Session | Entry]) -> Iterator[bytes]:
    return (msgspec.json.encode(each) + b"\n" for each in records)


def sessions(home: Home, wanted: Iterable[tuple[str, str]] | str) -> list[Session]:
    """List those of the sessions that are still known: all of one terminal, or each by terminal and id."""
    progress = Progress.load(home)
    recent = [*progress.advance(home), *progress.latest.values()]
    if isinstance(wanted, str):
        paths = set((home.conversations / wanted).glob("*.ndjson"))
        recent = [each for each in recent if each.terminal == wanted]
    else:
        paths = {copy_path(home, *each) for each in wanted}
        recent = [each for each in recent if copy_path(home, each.terminal, each.session_id) in paths]
    kept = filter(None, (_session(next(files.Tail(path).lines(), b"")) for path in paths))
    return sorted({each.session_id: each for each in (*kept, *recent)}.values(), key=lambda each: each.seq)


def entries(home: Home, session: Session, secrets: Callable[[], Secrets]) -> Iterator[Entry]:
    """Read a session's copy, or its transcript if that has more and can be read."""
    path, transcript = copy_path(home, session.terminal, session.session_id), session.transcript_path or ""
    with contextlib.suppress(OSError):
        behind = not path.exists() or path.stat().st_mtime_ns != os.stat(transcript).st_mtime_ns
        if behind and os.access(transcript, os.R_OK) and (source := session.reader()):
            return source.read(secrets())
    return filter(None, map(_entry, files.Tail(path).lines()))
