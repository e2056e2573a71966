"""Following Claude Code. Its status line gives the context window's size, and shows that it takes input."""

from vnxd.agents.claude import screen
from vnxd.agents.claude.dialogs import ClaudeDialogs
from vnxd.agents.claude.hooks import STATUS_LINE
from vnxd.agents.claude.session import ClaudeSession
from vnxd.agents.live import capture
from vnxd.agents.live.launch_directory import Event
from vnxd.agents.live.session import Payload, Session
from vnxd.agents.live.watcher import HookWatcher
from vnxd.core.model.readings import Activity, Reading

WITHOUT_STATUS_LINE_SECONDS = 3.0
_CAPTURE_SECONDS = 0.4


class ClaudeWatcher(HookWatcher):
    reports_cost = True
    dialogs = ClaudeDialogs()
    tool_events = ("PreToolUse", "PostToolBatch")
    idle_events = (STATUS_LINE,)
    _status: Event | None = None
    _captured_at = 0.0

    def capture_due(self, now: float, *, just_woken: bool) -> bool:
        """Look at the pane only for a request whose hook does not wait."""
        return self.requests.needs_screen and abs(now - self._captured_at) >= _CAPTURE_SECONDS

    def capture(self, now: float, title: str, styled: str) -> None:
        self._captured_at = now
        self.requests.see(now, capture.plain(styled) if screen.read(styled).dialog else "")

    def _open(self, session_id: str, at: float, resumed: bool) -> Session:
        return ClaudeSession(session_id, at, resumed, self._launch_dir.timeline)

    def _begin(self, session_id: str, at: float, payload: Payload, back: bool) -> Reading | None:
        if self._session and self._status:
            self._session.events.append(self._status)
            self._status = None
        return super()._begin(session_id, at, payload, back)

    def _takes_input(self, session: Session, activity: Activity, now: float) -> bool:
        """Return whether the CLI is ready for a paste.

        A paste sent at SessionStart is split into one prompt for each line.
        """
        return activity is Activity.IDLE and now - session.started_at > WITHOUT_STATUS_LINE_SECONDS

    def _hear(self, session: Session, event: Event, at: float, payload: Payload) -> None:
        super()._hear(session, event, at, payload)
        if event.name == STATUS_LINE:
            if self._status and session.cost_usd:  # A resumed session's first cost is its baseline.
                self._status.discard()
            self._status, self._ready = event, True
        match payload:
            case {"context_window": {"context_window_size": int(window)}} if (
                window > 0 and window is not True
            ):
                self._window = window
