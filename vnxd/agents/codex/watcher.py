"""Following Codex. Its rollout tells of turns, and its screen of dialogs and of sessions without a prompt."""

import contextlib
from pathlib import Path

from msgspec.structs import replace

from vnxd.agents.base import Screen
from vnxd.agents.codex import screen
from vnxd.agents.codex.dialogs import CodexDialogs
from vnxd.agents.codex.hooks import SESSION_SEEN
from vnxd.agents.codex.rollout import Rollout
from vnxd.agents.live.capture import ScreenSession, ScreenWatcher
from vnxd.agents.live.session import Payload, Session
from vnxd.agents.transcripts.timeline import Timeline
from vnxd.core.model.readings import Activity, Outcome, RefusedPrompt, Turn, UsageWindow
from vnxd.host import files

_SIDE_CHAT = '"thread_source":"tui_side_chat"'
DRAW_SECONDS = 0.5
"""How long the screen is given to show why a hook refused a prompt."""
SILENT_END_SECONDS = 5.0
"""How long a turn that seems over waits for the rollout to say so."""
FIRST_PROMPT_SECONDS = 120.0
"""How long a session's first prompt may stand on the screen with no other sign of it.

Before any hook, Codex writes to databases that all of the user's Codex processes share. It waits 5 seconds
for each write that finds one locked, and its status line says `Ready` for the first three of those.
"""


class CodexSession(ScreenSession):
    log: Rollout

    def __init__(self, session_id: str, started_at: float, resumed: bool, timeline: Timeline) -> None:
        super().__init__(session_id, started_at, resumed, timeline)
        self.log = Rollout(since=self._since)
        self._stopped: Turn | None = None
        self._asked_at = 0.0
        self._vetoed = False

    def hear(self, name: str, at: float, payload: Payload) -> None:
        self._asked_at = at if name == "PermissionRequest" else 0.0
        if name == "SubagentStart":
            self.log.subagents[Path(str(payload.get("transcript_path")))] = True
        elif name == "SubagentStop" and not Path(path := str(payload.get("agent_transcript_path"))).exists():
            self.log.subagents[Path(path)] = False
        elif "agent_id" in payload:
            return
        elif name == "SessionStart" and payload.get("source") in ("resume", "fork") and not self.log.found:
            self.log = Rollout(since=at)
        elif name == "UserPromptSubmit":
            self._stopped, self._vetoed = None, False
            self._hear_prompt(at, payload)
        elif name == "Stop":
            self._stopped = Turn(Outcome.ANSWERED, str(payload.get("last_assistant_message") or ""))
        elif name in ("PreCompact", "PostCompact"):
            self._vetoed = name == "PreCompact" and payload.get("trigger") == "auto"

    def hear_tool(self) -> None:
        self._asked_at = 0.0

    @property
    def background(self) -> dict[str, str]:
        """The rollout does not name a command that a script has left running, but the screen counts it."""
        counted = screen.background(self.capture.text)
        return self.log.background or ({counted: counted} if counted else {})

    @property
    def usage_windows(self) -> dict[str, UsageWindow]:
        return self.log.usage_windows

    @property
    def usage_windows_at(self) -> float:
        return self.log.usage_windows_at

    @property
    def _written(self) -> bool:
        return not self.log.running and (self.log.ended_at or 0) >= self._prompted_at

    def refused_prompt(self) -> RefusedPrompt | None:
        refused, reason = super().refused_prompt(), screen.hook_refusal(self.capture.text)
        return refused and replace(refused, reason=reason or "it gave no reason")

    def in_dialog(self) -> bool:
        seen = self.capture.screen.dialog or "Action Required" in self.capture.title
        return seen or self._asked_at > self.capture.at

    def activity(self, now: float) -> Activity:
        state = screen.status(self.capture.text)[1]
        seems_over = state == "Ready" if state else self._stopped is not None
        echoed = not self.prompted_at and screen.ends_in_prompt(self.capture.text)
        quiet = self.quiet_seconds(now, (self._prompted_at, self.log.steps, seems_over, echoed))
        drawn = not self.log.refusals or self.capture.at > self.log.refusals[-1].at + DRAW_SECONDS
        over = (self._written and drawn) or (seems_over and quiet >= SILENT_END_SECONDS)
        self.settling = not over and (seems_over or self._stopped is not None) and quiet < SILENT_END_SECONDS
        if self.in_dialog():
            return Activity.DIALOG
        if not self.prompted_at and (state == "Working" or (echoed and quiet < FIRST_PROMPT_SECONDS)):
            return Activity.BUSY
        return Activity.IDLE if over and not any(self.log.subagents.values()) else Activity.BUSY

    def turn(self, *, cut_off: bool = False) -> Turn | None:
        if not self.prompted_at or (cut_off and any(self.log.subagents.values())):
            return None
        end = (self.log.end if self._written else None) or self._stopped
        if end and end.outcome is Outcome.INTERRUPTED and self._vetoed:  # A veto aborts the turn.
            return Turn(Outcome.CONTEXT_FULL, "Codex was about to compact its context")
        return end or (None if cut_off else Turn(Outcome.UNKNOWN))


class CodexWatcher(ScreenWatcher):
    session_type = CodexSession
    dialogs = CodexDialogs()
    tool_events = ("PreToolUse", "PostToolUse")
    _announced: str | None = None

    def _read_screen(self, styled: str) -> Screen:
        return screen.read(styled)

    def _beside(self, session: Session, payload: Payload) -> bool:
        path = Path(str(payload.get("transcript_path")))
        side_chat = _SIDE_CHAT in files.read_text(path, 4096).partition("\n")[0]
        if side_chat and isinstance(session, CodexSession):
            session.log.subagents.setdefault(path, False)
        return side_chat

    def capture(self, now: float, title: str, styled: str) -> None:
        super().capture(now, title, styled)
        shown, session = screen.status(self._capture.text)[0], self._session
        known = {self._announced, self._known and self._known[0], session and session.id}
        if shown and shown not in known:
            with contextlib.suppress(OSError):
                self._launch_dir.announce(SESSION_SEEN, session_id=shown)
                self._announced = shown
