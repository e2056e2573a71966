"""What a transcript shows of the work done, for a handover that the agent did not write."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from vnxd.agents.transcripts import shell, trace
from vnxd.core.terminal.opening import find_opening

HANDOVER_SUFFIX = "ROTATION-HANDOVER.md"
_KEPT = 200
_DECISION = re.compile(r"^[ \t>*_-]*Decision[*_]*:[*_ ]*(.+)", re.M)


def _keep(entries: list[str], entry: str) -> None:
    entries.append(entry)
    del entries[:-_KEPT]


@dataclass
class Recollection:
    """Each list is oldest first."""

    task: str = ""
    """What set the work off: a person's first prompt, or the latest dispatch's text."""
    requests: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    under_way: dict[str, str] = field(default_factory=dict)
    """The calls that have no result, by id."""
    files: list[str] = field(default_factory=list)
    todos: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    after_handover: list[str] | None = None
    """The commands and edits that followed the session's last write to a handover, if it made one."""

    @property
    def unfinished(self) -> list[str]:
        return list(self.under_way.values())

    def take(self, event: trace.Event) -> None:
        """Add an event. What a rewind or a compaction took out of the context was still done."""
        match event:
            case trace.Called():
                trace.remember(self.under_way, event.id, event.subject)
            case trace.Returned():
                if not event.cut_off:
                    self.under_way.pop(event.id, None)
                for effect in event.effects:
                    self.take(effect)
            case trace.Said("user", text) if text and not find_opening(text):
                self.task = self.task or text[:6000]
                _keep(self.requests, text[:2000])
            case trace.Said("user", text) if "</task>" in text:
                self.task = text.partition("<task>")[2].rpartition("</task>")[0][:6000]
            case trace.Said("agent", text) if text.strip():
                _keep(self.messages, text[:4000])
                for decision in _DECISION.findall(text):
                    _keep(self.decisions, decision[:1000])
            case trace.Ran(command, _, status) if status in trace.KILLED:
                trace.remember(self.under_way, f"killed {command}", command[:2000])
            case trace.Ran(command, directory, status):
                _keep(self.commands, "(failed) " * bool(status) + command[:2000])
                self._did(command[:2000])
                for path in () if status else shell.parse(command, directory).writes:
                    if path.startswith(directory):  # Elsewhere, a command's files are scratch.
                        self._modified(path)
            case trace.Wrote(_, path) if path.endswith(HANDOVER_SUFFIX):
                self.after_handover = []
            case trace.Wrote(tool, path):
                self._modified(path)
                self._did(f"{tool} {path}")
            case trace.Planned(todos):
                self.todos = todos

    def _modified(self, path: str) -> None:
        if path not in self.files:
            _keep(self.files, path)

    def _did(self, deed: str) -> None:
        if self.after_handover is not None:
            _keep(self.after_handover, deed)


def recollect(events: Iterable[trace.Event], dispatch_id: str | None) -> Recollection:
    """Gather the work on that dispatch, or all of the work."""
    found = Recollection()
    for event in events:
        opening = find_opening(event.text) if isinstance(event, trace.Said) and event.role == "user" else None
        if opening and opening[1] == f"dispatch {dispatch_id}":
            found = Recollection()
        found.take(event)
    return found
