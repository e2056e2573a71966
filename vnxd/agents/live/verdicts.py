"""What the hooks answer under a hook policy.

A pattern is matched against a hook's whole JSON payload. Quotes inside a JSON string are escaped, so
text in a tool's input cannot pass for a key.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePath
from typing import Any

from vnxd.agents.live.launch_directory import ContextNoteRule, Rule, Verdicts
from vnxd.core.model.hook_policy import HandoverRequest, HookPolicy, Tools

VETO = "vnxd rotates this session instead"
_NOT_WRITTEN = "vnxd: that file was not written, as it needs a person's permission. "
NO_NOTES = _NOT_WRITTEN + "State each decision on a line that begins `Decision:` instead."
NO_HANDOVER_FILE = _NOT_WRITTEN + "Give the whole handover as your reply instead."
HANDED_OVER = "vnxd has the handover"
_IN_SUBAGENT = '"agent_id": ?"[^"]+".*"tool_name":'
_ANY = "."
Reply = dict[str, Any]


def pre_tool_use(**fields: str) -> Reply:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def pre_tool_use_denial(reason: str) -> Reply:
    return pre_tool_use(permissionDecision="deny", permissionDecisionReason=reason)


@dataclass(frozen=True)
class HookTexts:
    handover_request: str
    no_tools: str
    handover_note: str = ""
    """The request as it goes beside a call that is let through."""
    gate: str = ""
    notes: dict[str, str] = field(default_factory=dict)
    additions: dict[str, str] = field(default_factory=dict)
    call_again: str = ""


@dataclass(frozen=True, kw_only=True)
class HookProtocol:
    """One CLI's names for its hook events and its tools."""

    prompt_event: str
    tool_event: str
    note_event: str
    """The event around a tool call that can add words to the context."""
    denial: Callable[[str], Reply]
    shell_tool: str
    writing: str
    """A pattern for a call that writes a file, up to some point in the file's path."""
    reading_tools: str = ""
    """A pattern for the tools allowed while it writes a handover. Empty if it gives that as a reply."""
    results_event: str = ""
    """The event between a response's tool results and the next request, if a hook can end the turn there."""
    escaped_in_notes: str = ""
    """The characters that the CLI escapes in what a hook adds to the context."""
    compaction_veto: Reply | None = None
    permission_denial: Callable[[str], Reply] | None = None
    """Answers a permission dialog, on a CLI whose agent may be asked to write a handover or notes."""

    def notes_exactly(self, words: str) -> bool:
        """Return whether these words reach the model unchanged when a hook adds them to the context."""
        return set(words).isdisjoint(self.escaped_in_notes)

    def verdicts(self, policy: HookPolicy, texts: HookTexts) -> Verdicts:
        notes = {key: ContextNoteRule(key, words) for key, words in texts.notes.items()}
        found: Verdicts = {self.prompt_event: [*notes.values()], self.tool_event: [], self.note_event: []}
        if policy.tools in (Tools.NONE, Tools.TIME_UP):
            found[self.tool_event].append(Rule(_ANY, reply=self.denial(texts.no_tools)))
        elif policy.request:
            found[self.tool_event] += self._handing_over(policy.request, texts, policy.told)
        elif policy.gate:
            denial, path = self.denial(texts.gate), policy.gate.path
            found[self.tool_event] += [Rule(each, reply=denial, unless=path) for each in self._queueing(path)]
        # A person's prompt is the place for news. What is urgent cannot wait for the end of a long turn.
        urgent = [
            notes[each.key] for each in policy.notes if each.urgent or each.topic in ("gentle", "strong")
        ]
        added = [ContextNoteRule(key, words) for key, words in texts.additions.items()]
        if policy.offer and policy.offer.beside_prompt:
            found[self.prompt_event] += added
        elif added and not self.notes_exactly(added[0].words):  # A denial's reason arrives as it is.
            denial = self.denial(f"{texts.call_again}\n\n{added[0].words}")
            found[self.tool_event].append(Rule(_ANY, f"once {added[0].key}", denial))
        else:
            urgent += takewhile(lambda each: self.notes_exactly(each.words), added)
        if urgent:
            found[self.note_event] += [Rule(_IN_SUBAGENT), *urgent]
        if self.permission_denial:
            # A policy from a server, an `ask` rule or a change to plan mode cannot be known at the launch.
            asked = {r"/dispatches/[^\"/]+/notes\.md": NO_NOTES}
            asked |= {PurePath(policy.request.path).name: NO_HANDOVER_FILE} if policy.request else {}
            found["PermissionRequest"] = [
                Rule(f'{self.writing}{path}"', reply=self.permission_denial(words))
                for path, words in asked.items()
            ]
        if self.results_event:
            found[self.results_event] = [*self._ending_turn(policy.request)]
        if self.compaction_veto:
            veto = Rule('"trigger": ?"auto"', reply=self.compaction_veto)
            found["PreCompact"] = [Rule('"agent_id":'), veto] if policy.veto_compaction else []
        return found

    def _handing_over(self, request: HandoverRequest, texts: HookTexts, told: bool) -> list[Rule]:
        rules, key = [Rule(_IN_SUBAGENT)], request.rotation_id
        if self.reading_tools:
            reading = f'"tool_name": ?"({self.reading_tools})"'
            # An agent that only reads would never meet a denial, so it hears the request beside a read.
            note = Rule(reading, f"told {key}", pre_tool_use(additionalContext=texts.handover_note))
            rules += [Rule(f'{self.writing}{PurePath(request.path).name}"'), Rule(reading) if told else note]
        return [*rules, Rule(_ANY, f"denied {key}", self.denial(texts.handover_request))]

    def _ending_turn(self, request: HandoverRequest | None) -> list[Rule]:
        """End the turn once the handover is written, or the model reads its whole context again to say so.

        The turn goes on if the write failed, or if missing sections are being added, which may take several
        edits.
        """
        if not request or request.missing_sections:
            return []
        stop = {"continue": False, "stopReason": HANDED_OVER}
        wrote = f'{self.writing}{PurePath(request.path).name}"'
        return [Rule(_IN_SUBAGENT), Rule(_ANY, unless=request.path), Rule(wrote, reply=stop)]

    def _queueing(self, handover_path: str) -> list[str]:
        """List patterns for a tool call that adds a dispatch, by the command or by writing into the queue."""
        home = re.sub(r"[^A-Za-z0-9_-]", ".+", PurePath(handover_path).parents[1].name)
        queue = rf"(\.vnxd|VNXD_HOME[}}\\\"]*|{home})/queue"
        shell = rf'"tool_name": ?"{self.shell_tool}".*"command": ?"([^"\\]|\\.)*'
        return [
            shell + r"vnxd( +--[a-z]+[ =]+[^ ]+)* +(add|retry)([^a-z-]|$)",
            shell + rf"(>|(cp|mv|tee|ln|install|rsync|cd) )[^|;&]*{queue}",
            f"{self.writing}{queue}/",
        ]
