"""Following Gemini. Its hooks miss an Esc and its chat file a plain end of turn, so both are heard."""

from msgspec.structs import replace

from vnxd.agents.base import Screen
from vnxd.agents.gemini import screen
from vnxd.agents.gemini.chat import Chat, failed_turn
from vnxd.agents.gemini.dialogs import GeminiDialogs
from vnxd.agents.gemini.hooks import RETRYING, RUN_ENDED
from vnxd.agents.live.capture import ScreenSession, ScreenWatcher
from vnxd.agents.live.session import Payload
from vnxd.agents.transcripts.log import HookRefusal
from vnxd.agents.transcripts.timeline import Timeline
from vnxd.core.model.readings import Activity, Outcome, Turn

SILENT_END_SECONDS = 5.0
"""How long one witness of a turn's end waits for another."""
UNBEGUN_SECONDS = 60.0
"""How long a prompt that was taken may show no work. Gemini draws it first, under its old title."""
_READY, _WORKING, _ASKING = "◇", ("✦", "⏲", "✋"), "✋"


class GeminiSession(ScreenSession):
    log: Chat

    def __init__(self, session_id: str, started_at: float, resumed: bool, timeline: Timeline) -> None:
        super().__init__(session_id, started_at, resumed, timeline)
        self.log = Chat(since=self._since, session_id=session_id)
        self._ended_at = self._asked_at = self._run_ended_at = 0.0
        self._worked_at = self._queued_at = 0.0
        """When the screen last showed work, and a line that waits for its turn."""
        self._response = ""
        self._run_failure: Turn | None = None
        self._refused: tuple[float, Turn] | None = None

    def hear(self, name: str, at: float, payload: Payload) -> None:
        self._asked_at = at if payload.get("notification_type") == "ToolPermission" else 0.0
        if name == "BeforeAgent":
            self._ended_at, self._run_failure = 0.0, None
            self._hear_prompt(at, payload)
        elif name == "AfterAgent":
            self._ended_at, self._response = at, str(payload.get("prompt_response") or "")
        elif name == "PreCompress":
            self.log.asked_to_compress.append(at)
        elif name == RETRYING:
            self._refused = at, failed_turn(str(payload.get("error")), self.timeline.utc(at))
        elif name == RUN_ENDED:
            self._ended_at = self._run_ended_at = at
            if blocked := payload.get("blocked"):  # Headless, the chat file does not have it.
                self.log.refusals.append(HookRefusal(0, at, str(blocked), kept=False))
            error = payload.get("error")
            self._run_failure = failed_turn(str(error), self.timeline.utc(at)) if error else None

    def hear_tool(self) -> None:
        self._asked_at = 0.0

    @property
    def background(self) -> dict[str, str]:
        import psutil  # Commands that only read logs load this module too.

        return {str(pid): command for pid, command in self.log.background.items() if psutil.pid_exists(pid)}

    @property
    def _failure(self) -> Turn | None:
        return self._run_failure or (
            self.log.failure if (self.log.ended_at or 0) >= self._prompted_at else None
        )

    def in_dialog(self) -> bool:
        """Return whether Gemini shows a dialog.

        The title also asks for a person when a command is merely quiet, but then the box stays.
        """
        seen = self.capture.screen
        asking = seen.dialog or (seen.draft is None and self.capture.title.startswith(_ASKING))
        return asking or self._asked_at > self.capture.at

    def activity(self, now: float) -> Activity:
        over = self._run_ended_at >= self._prompted_at if self._run_ended_at else self._over(now)
        self.refusal = None if over else self._refusal()
        if self.in_dialog():
            return Activity.DIALOG
        return Activity.IDLE if over else Activity.BUSY

    def _over(self, now: float) -> bool:
        """Return whether the turn is over. Gemini also looks ready just before it takes a queued line."""
        title, queued = self.capture.title, screen.has_queued_line(self.capture.text)
        ready, working = title.startswith(_READY), title.startswith(_WORKING)
        quiet = self.quiet_seconds(now, (self._prompted_at, self._ended_at, self.log.steps, ready, queued))
        ended_at = max(self._ended_at, (self._failure and self.log.ended_at) or 0)
        if working:
            self._worked_at = self.capture.at
        if queued:
            self._queued_at = self.capture.at
        if not self.prompted_at or working:
            over = not working
        elif ready and ended_at and self._queued_at < self._prompted_at:
            over = self.capture.at > ended_at
        else:
            begun = ended_at or self._worked_at >= self._prompted_at or self.submissions.latest_refusal
            patience = SILENT_END_SECONDS if begun and not queued else UNBEGUN_SECONDS
            over = bool(ready or ended_at) and quiet >= patience
        self.settling = not over and bool(ended_at) and quiet < SILENT_END_SECONDS
        return over

    def _refusal(self) -> Turn | None:
        """Read the provider's refusal from the screen.

        Gemini tries again for ever, or asks what to do, and tells neither a hook nor its chat file.
        """
        text = self.capture.text
        words = screen.quota_dialog(text) if self.capture.screen.dialog else None
        if words := words or screen.retrying(text):
            self._refused = self.capture.at, failed_turn(words, self.timeline.utc(self.capture.at))
        answered_at = max(self._prompted_at, self.log.measured_at)
        return self._refused[1] if self._refused and self._refused[0] > answered_at else None

    def turn(self, *, cut_off: bool = False) -> Turn | None:
        if not self.prompted_at or self._failure:
            return self._failure
        answered = Turn(Outcome.ANSWERED, self.log.text)
        if self._ended_at:  # The hook's copy repeats parts of the reply, so it is only a last resort.
            in_log = self.log.measured_at >= self._prompted_at
            return answered if in_log else replace(answered, message=self._response)
        return None if cut_off else Turn(Outcome.UNKNOWN)


class GeminiWatcher(ScreenWatcher):
    session_type = GeminiSession
    dialogs = GeminiDialogs()
    idle_events = (RETRYING,)
    tool_events = ("BeforeTool", "AfterTool")

    def _read_screen(self, styled: str) -> Screen:
        return screen.read(styled)
