"""One launch's requests for a person's decision, from the hook that announces each to its end.

They are kept in the launch's directory, since the payloads that they are read from are soon discarded. That
file is only a memory: an answer is given when the ledger has it, and never because a file says so.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from vnxd.agents.live.dialogs import Dialogs, Keys, Payload
from vnxd.agents.live.launch_directory import Event, LaunchDirectory
from vnxd.agents.live.pending import Pending, digest
from vnxd.agents.transcripts.calls import CallEnd
from vnxd.core.model.requests import Answer, RefusedCall, Request, SettledBy, Settlement
from vnxd.host import files

OTHER_HOOK_SECONDS = 0.6
"""A hook of the user's may decide at once, and then nobody need be called."""
DRAW_SECONDS = 2.0
"""How long a dialog is given to be drawn."""
LOG_SECONDS = 5.0
"""How long a log is given to show how a dialog has ended. Some show it only once the command has run."""
DEAF_SECONDS = 1.0
"""A dialog that has just opened ignores keys, which were meant for something else."""
KEY_SECONDS = 5.0
"""How long a key or a hook's reply is given to show an effect."""
MOST_TRIES = 3
_KEPT = 50
_TURN_ENDS = ("Stop", "StopFailure", "Interrupt", "AfterAgent")


class Stored(Struct):
    journal_offset: int = 0
    pending: list[Pending] = []
    settled: dict[str, Settlement] = {}


class Requests:
    def __init__(self, launch_dir: LaunchDirectory, dialogs: Dialogs) -> None:
        self.workspace = ""
        self.expects_change = False
        self._launch_dir = launch_dir
        self._dialogs = dialogs
        self._path = launch_dir.path / "requests.json"
        self._stored = Stored()
        with contextlib.suppress(ValueError):
            self._stored = msgspec.convert(json.loads(files.read_text(self._path)), Stored)
        self._saved = msgspec.to_builtins(self._stored)
        self._calls: list[tuple[int, Event]] = []
        self._searched_offset = 0
        self._screen, self._screen_at = "", 0.0
        self._hooked: set[str] = set()
        self._shown: Pending | None = None
        self._shown_at = self._changed_at = 0.0
        self._called = False
        """The agent has made a call in this turn."""
        self._was_in_dialog: bool | None = None
        self._refused: dict[str, RefusedCall] = {}

    # What the agent does

    def hear(self, event: Event, *, other_process: bool) -> None:
        """Take in the event that has just been read from the journal."""
        offset = self._launch_dir.journal.offset
        if event.name in (self._dialogs.before_tool, *_TURN_ENDS):
            self._called = event.name == self._dialogs.before_tool
        if event.name == self._dialogs.before_tool:
            self._calls = [*self._calls[-_KEPT:], (offset, event)]
        elif offset <= self._stored.journal_offset or self._launch_dir.inbox.exists():
            return  # It is known already, or the agent is headless and refuses by itself.
        elif event.name == self._dialogs.asking_event:
            self._open(offset, event, other_process)
        elif event.name in _TURN_ENDS and not other_process:
            for each in self._stored.pending:
                each.abandoned |= not each.of_helper

    def _open(self, offset: int, event: Event, other_process: bool = False) -> None:
        # The next daemon reads the journal again, and must not take an earlier turn's end for this one's.
        self._stored.journal_offset = max(offset, self._stored.journal_offset)
        at, payload = event.load() or (0.0, {})
        names_a_call = "tool_name" in payload or "details" in payload
        if names_a_call and (asked := self._dialogs.asked(payload, self._unclaimed_calls())):
            launch = self._launch_dir.path
            request_id = f"{launch.parent.name}-{launch.name}-{offset}"
            of_helper = other_process or "agent_id" in payload
            answers: list[Answer | None] = [None] * max(1, len(asked.questions))
            for each in self._stored.pending:  # One that has left the screen is not the new one.
                each.abandoned |= each.gone_at is not None and each.seen
            if request_id not in (each.id for each in self._stored.pending):
                self._stored.pending.append(
                    Pending(request_id, event.file.name, at, asked, answers, of_helper)
                )

    def _unclaimed_calls(self) -> Iterator[Payload]:
        claimed = {each.asked.call.id for each in self._stored.pending} - {None}
        loaded = (event.load() for _, event in reversed(self._calls))
        return (each[1] for each in loaded if each and each[1].get("tool_use_id") not in claimed)

    def _find_question(self) -> None:
        """Look among the latest calls for the one that has opened a dialog without a hook."""
        for offset, event in self._calls[-5:]:
            loaded = event.load() if offset > self._searched_offset else None
            if loaded and loaded[1].get("tool_name") == self._dialogs.question_tool:
                self._open(offset, event)
            self._searched_offset = max(offset, self._searched_offset)

    @property
    def needs_screen(self) -> bool:
        return any(each.id not in self._hooked for each in self._stored.pending)

    def see(self, at: float, dialog: str) -> None:
        """Take the pane's text, or nothing if it shows no dialog."""
        self._screen, self._screen_at = dialog, at

    def follow(self, now: float, ends: Sequence[CallEnd], *, in_dialog: bool) -> None:
        """Bring each request up to date."""
        if in_dialog and self._was_in_dialog is False and self._called:
            self._changed_at = now  # Claude Code may show a dialog before its hook has reported the request.
        self._was_in_dialog = in_dialog
        if self._screen and self._dialogs.question_tool:
            self._find_question()
        for each in list(self._stored.pending):
            if (end := each.end_in(ends)) or (each.abandoned and not each.listed):
                self._settle(each, end, SettledBy.NOBODY)
                self._changed_at = now
        pending = self._stored.pending
        self._hooked = {each.id for each in pending if self._launch_dir.is_waiting(each.event)}
        drawn = [
            each for each in pending if self._screen and self._screen_at > each.at and not each.abandoned
        ]
        fitting = [each for each in drawn if self._dialogs.shows(self._screen, each.asked)]
        self._note_shown(fitting[0] if len(fitting) == 1 else None, now)
        for each in list(pending):
            if each.id in self._hooked:
                self._follow_hooked(each, now, in_dialog)
            else:
                self._follow_on_screen(each, now, in_dialog, fitting)
            if each.gone_at and now - each.gone_at >= (DRAW_SECONDS / 2 if each.given_at else LOG_SECONDS):
                self._settle(each, None, SettledBy.TERMINAL if each.seen else SettledBy.NOBODY)
        moments = (self._changed_at, *(each.at for each in pending), *(each.gone_at or 0 for each in pending))
        self.expects_change = 0 <= now - max(moments) < DRAW_SECONDS + OTHER_HOOK_SECONDS
        self._save()

    def end_session(self, at: float, ends: Sequence[CallEnd]) -> None:
        """Settle what was asked before this time. Nothing shows that an answer on its way has arrived."""
        for each in [each for each in self._stored.pending if each.at < at]:
            end = each.end_in(ends)
            each.given_at = each.given_at if end or each.gone_at else None
            self._settle(each, end, SettledBy.NOBODY)

    def _note_shown(self, shown: Pending | None, now: float) -> None:
        """Note whose dialog is in front. One that is replaced too soon for an answer now waits behind.

        Of parallel calls, Gemini may draw the second's dialog over the first's.
        """
        if shown is self._shown:
            return
        if shown and self._shown and now - self._shown_at < DEAF_SECONDS:
            self._shown.seen = False
        self._shown, self._shown_at = shown, now

    def _follow_hooked(self, each: Pending, now: float, in_dialog: bool) -> None:
        waits = (in_dialog or each.of_helper) and not each.abandoned
        each.listed |= waits and now - each.at >= OTHER_HOOK_SECONDS
        each.seen |= each.listed and not each.of_helper
        each.gone_at = None if waits or not each.listed else each.gone_at or now

    def _follow_on_screen(self, each: Pending, now: float, in_dialog: bool, fitting: list[Pending]) -> None:
        """List a request once its dialog is in front. One that is queued behind may never be shown."""
        fits = any(other is each for other in fitting)
        each.ambiguous |= fits and len(fitting) > 1
        unknown = in_dialog and not fitting
        each.unmatched_at = each.unmatched_at or now if unknown else None
        # Claude Code draws the dialog while the hook runs, which may yet decide or begin to wait.
        deciding = self._dialogs.hook_waits and now - each.at < DRAW_SECONDS
        long_unknown = each.unmatched_at and now - each.unmatched_at >= DRAW_SECONDS and not self._hooked
        if (fits and not deciding) or long_unknown:
            each.listed = each.seen = True
        gone = not in_dialog or each.abandoned or (each.seen and bool(fitting) and not fits)
        each.gone_at = each.gone_at or now if gone and each.listed else None

    def _settle(self, each: Pending, end: CallEnd | None, otherwise: SettledBy) -> None:
        """Close a request, and end any hook that still waits for it."""
        self._stored.pending.remove(each)
        self._launch_dir.reply(each.event, None)
        for settlement in each.settlements(end, otherwise) if each.listed else ():
            self._keep(settlement)

    def _keep(self, settlement: Settlement) -> None:
        kept = list(self._stored.settled.items())[-_KEPT:]
        self._stored.settled = dict(kept) | {settlement.request_id: settlement}

    def _save(self) -> None:
        if (present := msgspec.to_builtins(self._stored)) != self._saved:
            with contextlib.suppress(OSError):
                files.write(self._path, json.dumps(present), durable=False)
                self._saved = present

    # What a reading says

    @property
    def open(self) -> tuple[Request, ...]:
        listed = (
            request
            for each in self._stored.pending
            if each.listed
            for request in each.requests(self.workspace, answerable=self._is_answerable(each))
        )
        return tuple(each for each in listed if each.id not in self._stored.settled)

    def _is_answerable(self, each: Pending) -> bool:
        if each.id in self._hooked:
            return True
        patience = MOST_TRIES * KEY_SECONDS if each.given_at else DRAW_SECONDS / 2
        unknown = each.unmatched_at is not None and self._screen_at - each.unmatched_at >= patience
        return not (each.ambiguous or unknown or each.tries >= MOST_TRIES)

    @property
    def settled(self) -> tuple[Settlement, ...]:
        return tuple(self._stored.settled.values())

    @property
    def holds_a_dialog_back(self) -> bool:
        return any(
            each.listed and each.of_helper and each.id in self._hooked for each in self._stored.pending
        )

    def refused_calls(self, ends: Sequence[CallEnd]) -> tuple[RefusedCall, ...]:
        refused = {end.call.id or "": end for end in ends if end.unasked}
        self._refused = {
            call_id: self._refused.get(call_id)
            or RefusedCall(
                id=call_id,
                tool=end.call.tool,
                text=end.call.text(),
                fingerprint=end.call.fingerprint(self.workspace),
                reason=end.unasked,
            )
            for call_id, end in refused.items()
        }
        return tuple(self._refused.values())

    # What vnxd does

    def open_held_dialogs(self) -> None:
        """End the hooks that keep a dialog from a person who has come to the terminal."""
        for each in self._stored.pending:
            if each.of_helper and each.id in self._hooked:
                self._launch_dir.reply(each.event, None)

    def ending(self, request_id: str) -> Settlement | None:
        """Return how a request has ended, or None while it is open."""
        unknown = Settlement(request_id=request_id, by=SettledBy.NOBODY)
        return self._stored.settled.get(request_id) or (None if self._find(request_id) else unknown)

    def _find(self, request_id: str) -> Pending | None:
        return next((each for each in self._stored.pending if request_id in each.ids), None)

    def answer(self, request_id: str, answer: Answer, now: float) -> None:
        """Take an answer. Once the call has all that it needs, give that to its hook, if one is waiting."""
        each = self._find(request_id)
        if not each or each.gone_at:
            return
        each.answers[each.ids.index(request_id)] = answer
        if each.decision is None:
            self._keep(Settlement(request_id=request_id, by=SettledBy.VNXD, allowed=True))
        elif each.id in self._hooked:
            each.given_at = now
            self._save()
            self._launch_dir.reply(each.event, self._dialogs.reply(each.asked, each.answers))
        self._save()

    def next_keys(self, request_id: str, screen: str, now: float) -> tuple[Keys, str] | None:
        """Return what to do at the dialog, if this fresh screen shows that very request, and a name for it.

        Nothing may be done twice under one name. A swallowed key gets a new name only if no other request is
        queued, on which it could fall.
        """
        each = self._find(request_id)
        if not each or each is not self._shown or each.decision is None or each.id in self._hooked:
            return None
        replied = not each.by_keys and each.given_at is not None and now - each.given_at < KEY_SECONDS
        if replied or now - self._shown_at < DEAF_SECONDS or each.gone_at or not self._is_answerable(each):
            return None
        if not self._dialogs.shows(screen, each.asked) or self._launch_dir.has_news():
            return None
        answers = [answer for answer in each.answers if answer]
        allow, refuse = self._dialogs.allow, self._dialogs.refuse
        keys = allow(screen, each.asked, answers, begun=each.by_keys) if each.decision else refuse(screen)
        step = digest(keys)
        if step != each.step:
            each.step, each.step_at, each.tries = step, now, 0
        elif now - each.step_at >= KEY_SECONDS:
            each.step_at, each.tries = now, each.tries + 1
        if keys:
            each.given_at, each.by_keys = now, True
        self._save()
        alone = len(self._stored.pending) == 1
        return (keys, digest(each.id, step, each.tries * alone)) if keys else None
