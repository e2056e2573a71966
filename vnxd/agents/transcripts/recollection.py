"""What a transcript shows of the work done and the words typed, for its session's handover."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from vnxd.agents.transcripts import shell, trace, typed

HANDOVER_SUFFIX = "ROTATION-HANDOVER.md"
TYPED_MARK = "<!-- typed by the user"
"""Opens the last part of a person's handover, and names the store of what they have typed."""
_KEPT = 200
_DECISION = re.compile(r"^[ \t>*_-]*Decision[*_]*:[*_ ]*(.+)", re.M)
_TASK = re.compile(r"(?>.*?^<task>\n)(.*)\n</task>", re.M | re.S)
_STORE = re.compile(rf"^{TYPED_MARK}: ([\w.-]+) -->", re.M)
_APPROVED = "User has approved your plan"


def _keep(entries: list[str], entry: str) -> None:
    entries.append(entry)
    del entries[:-_KEPT]


@dataclass
class Recollection:
    """Each list is oldest first."""

    task: str = ""
    """What set the work off: a person's first prompt, or the latest dispatch's text."""
    requests: list[str] = field(default_factory=list)
    """What a person typed in the course of this work, whole."""
    earlier_requests: list[str] = field(default_factory=list)
    """What they typed in this session before its dispatch began."""
    inherited_store: str | None = None
    """The name of the store of what they typed in the sessions before it."""
    latest_request: str = ""
    replied_to: str = ""
    """The agent's last message before the latest request, without which a "yes" means nothing."""
    answered: bool = False
    """The agent had the last word, and did nothing after it."""
    summary: str = ""
    """The latest compaction's, if the log has it in readable form."""
    plan: str = ""
    """The latest plan that a person approved."""
    commands: list[str] = field(default_factory=list)
    failure: str = ""
    """The output of the latest command, if it failed."""
    under_way: dict[str, str] = field(default_factory=dict)
    """The calls that have no result, by id."""
    todos: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    after_handover: list[str] | None = None
    """The commands and edits that followed the session's last write to a handover, if it made one."""
    _files: dict[str, None] = field(default_factory=dict)
    _command: str = ""
    """A slash command. It is a request only if the agent takes it up, which it never does with `/clear`."""

    @property
    def unfinished(self) -> list[str]:
        return list(self.under_way.values())

    @property
    def files(self) -> list[str]:
        return list(self._files)

    def take(self, event: trace.Event) -> None:
        """Add an event. What a rewind or a compaction took out of the context was still done."""
        match event:
            case trace.Called():
                self._take_up_command()
                self.answered = False
                trace.remember(self.under_way, event.id, event.subject)
            case trace.Returned():
                self._returned(event)
            case trace.Said("user", text):
                self._prompted(text)
            case trace.Said("harness", text):
                self._harness_said(text)
            case trace.Said("summary", text) if text.strip():
                self.summary = text
            case trace.Said("agent", text) if text.strip():
                self._take_up_command()
                self.answered = True
                self.messages = [*self.messages[-2:], text]
                for decision in _DECISION.findall(text):
                    _keep(self.decisions, decision[:1000])
            case trace.Compacted():
                for copy in event.carried:
                    if isinstance(copy, trace.Said) and copy.role == "summary":
                        self.take(copy)
            case trace.Ran(command, _, status) if status in trace.KILLED:
                trace.remember(self.under_way, f"killed {command}", command[:2000])
            case trace.Ran():
                self._ran(event)
            case trace.Wrote(_, path) if path.endswith(HANDOVER_SUFFIX):
                self.after_handover = []
            case trace.Wrote(tool, path):
                trace.remember(self._files, path, None)
                self._did(f"{tool} {path}")
            case trace.Planned(todos):
                self.todos = todos

    def _prompted(self, prompt: str) -> None:
        words, subject, self._command = typed.words(prompt), typed.vnxd_subject(prompt), ""
        if subject:
            if store := _STORE.search(words):
                self.inherited_store = store[1]
            if (task := _TASK.match(words)) or subject.startswith("dispatch "):
                self.task, self.latest_request, self.answered = task[1] if task else words, "", False
        elif typed.command(prompt):
            self._command = words
            self.requests += [words] if " " in words else []
        elif words.strip():
            self.requests.append(words)
            self._requested(words)

    def _harness_said(self, text: str) -> None:
        """Follow a slash command: the CLI either prints its outcome or expands it into a prompt."""
        if text.startswith("<local-command-std"):
            self._command = ""
        elif self._command and not text.startswith(("<local-command-", "<task-notification>")):
            self._command += f"\n\nThat command stands for:\n{text}"
            self._take_up_command()

    def _take_up_command(self) -> None:
        if self._command:
            self._requested(self._command)
            self._command = ""

    def _requested(self, words: str) -> None:
        self.task = self.task or words
        self.latest_request, self.answered = words, False
        self.replied_to = self.messages[-1] if self.messages else ""

    def _returned(self, event: trace.Returned) -> None:
        if not event.cut_off:
            self.under_way.pop(event.id, None)
        for effect in event.effects:
            self.take(effect)
            if isinstance(effect, trace.Ran) and effect.status and effect.status not in trace.KILLED:
                self.failure = event.answer[-2000:]
        if not event.effects and (words := typed.in_dialog(event.text)):
            self.requests.append(words)
            if event.failed:
                self._requested(words)
        elif not event.effects and event.text.startswith(_APPROVED):
            self.plan = event.text.partition("## Approved Plan")[2].partition("\n")[2]

    def _ran(self, event: trace.Ran) -> None:
        self.failure = ""
        _keep(self.commands, "(failed) " * bool(event.status) + event.command[:2000])
        self._did(event.command[:2000])
        for path in () if event.status else shell.parse(event.command, event.directory).writes:
            if path.startswith(event.directory):  # Elsewhere, a command's files are scratch.
                trace.remember(self._files, path, None)

    def _did(self, deed: str) -> None:
        if self.after_handover is not None:
            _keep(self.after_handover, deed)


def recollect(events: Iterable[trace.Event], dispatch_id: str | None) -> Recollection:
    """Gather the work on that dispatch, or all of the work."""
    found = Recollection()
    for event in events:
        prompt = event.text if isinstance(event, trace.Said) and event.role == "user" else ""
        if dispatch_id and prompt and typed.vnxd_subject(prompt) == f"dispatch {dispatch_id}":
            before = found.earlier_requests + found.requests
            found = Recollection(earlier_requests=before, inherited_store=found.inherited_store)
        found.take(event)
    return found
