"""A session's log as the entries of a conversation, for people and later sessions to read."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from vnxd.agents.transcripts import log, trace
from vnxd.host.files import Tail
from vnxd.host.masking import Secrets

Kind = Literal["session", "user", "agent", "thought", "call", "result", "note", "summary", "compaction"]
_PASTE_TAG = re.compile(r'</?pasted_content id="\w+">\n?')
"""Claude Code wraps each paste in it."""


class Entry(Struct, frozen=True):
    """One message, call or result. A `session` entry stands where one session follows another.

    A `note` is what the CLI or a hook told the model. `title` names a call's tool, or describes a session.
    """

    kind: Kind
    text: str
    title: str = ""
    at: str | None = None
    failed: bool = False


class _Stamped(Struct):
    timestamp: str | None = None


_stamped = log.decoder(_Stamped)


class EntryReader:
    """Hands out the entries that a transcript has gained, with secrets and control characters hidden."""

    def __init__(self, path: Path, tracer: trace.Tracer) -> None:
        self._tail, self._tracer = Tail(path), tracer

    def read(self, secrets: Secrets) -> Iterator[Entry]:
        for line in self._tail.lines():
            for entry in filter(None, map(_entry, self._tracer.feed(line) or ())):
                at = (_stamped(line) or _Stamped()).timestamp
                text = secrets.mask(entry.text.replace("\r\n", "\n")).strip("\n")
                yield Entry(entry.kind, text, secrets.mask(entry.title), at, entry.failed)


def _entry(event: trace.Event) -> Entry | None:
    match event:
        case trace.Said(role, text) if text.strip() or event.images:
            return Entry("note" if role == "harness" else role, _PASTE_TAG.sub("", text) or "(an image)")
        case trace.Reminded(kind, text) if kind.startswith("hook") or "[vnxd" in text:
            return Entry("note", text)
        case trace.Called():
            return Entry("call", event.arguments.removeprefix("command=").removeprefix("cmd="), event.name)
        case trace.Returned():
            return Entry("result", event.answer or "(an image)" * bool(event.images), failed=event.failed)
        case trace.Compacted():
            return Entry("compaction", "The CLI compacted the context here.")
        case trace.Removed(places) if places:
            return Entry("note", "The conversation was rewound, and some messages were taken back.")
    return None
