"""One session's turns, pieced together from three witnesses that each miss something.

Hooks are prompt, but none fires when the context limit ends a turn, and a user's own Stop hook can
keep a turn going after ours has fired. The transcript has every figure, but lands 100 to 150 ms
after the hooks. The CLI's status registry sees dialogs and background subagents, but is internal.
"""

import json
from pathlib import Path

from vnxd.agents.claude import errors
from vnxd.agents.claude.hooks import STATUS_LINE
from vnxd.agents.claude.transcript import Transcript
from vnxd.agents.live.session import Payload, Session
from vnxd.core.model.readings import Activity, Outcome, Turn
from vnxd.host import files

COST_SECONDS = 1.0
"""The status line, which alone has the cost, runs 300 ms after a turn ends."""
SILENT_END_SECONDS = 2.0
DOUBTFUL_END_SECONDS = 10.0
WAKE_SECONDS = 3.0
"""The registry can say `idle` between a subagent's end and the turn that its result starts."""
_NEVER_ENDING = ("shell", "monitor")


class ClaudeSession(Session):
    log: Transcript

    def __init__(self, session_id: str, started_at: float, resumed: bool) -> None:
        super().__init__(session_id, started_at, resumed)
        self.log = Transcript(since=self._since)
        self._tasks: list[Payload] = []
        self._earlier_cost_usd: float | None = None if resumed else 0.0
        self._status_at = self._subagents_at = 0.0
        self._status_tokens: int | None = None
        self._end: tuple[float, Turn] | None = None
        self._resets_at_utc: float | None = None
        self._asking = self._compacting = False
        self._registry_file: Path | None = None

    def hear(self, name: str, at: float, payload: Payload) -> None:
        if name == STATUS_LINE:
            self._hear_status(at, payload)
            return
        self._asking, self._compacting = name == "PermissionRequest", name == "PreCompact"
        message = str(payload.get("last_assistant_message") or "")
        if name == "UserPromptSubmit":
            self._end = None
            self._hear_prompt(at, payload)
        elif name == "Stop":
            self._end = (at, Turn(Outcome.ANSWERED, message))
            tasks = given if isinstance(given := payload.get("background_tasks"), list) else []
            self._tasks = [each for each in tasks if isinstance(each, dict)]
        elif name == "StopFailure":
            self._end = (at, errors.failed_turn(str(payload.get("error")), message, at, self._resets_at_utc))
        elif name == "Interrupt":
            self._end = (at, Turn(Outcome.INTERRUPTED))

    def hear_tool(self) -> None:
        self._asking = self._compacting = False

    def _hear_status(self, at: float, payload: Payload) -> None:
        self._status_at = at
        match payload:
            case {"cost": {"total_cost_usd": int(total) | float(total)}}:
                if self._earlier_cost_usd is None:
                    self._earlier_cost_usd = total
                self.cost_usd = total - self._earlier_cost_usd
        match payload:
            case {"context_window": {"total_input_tokens": int(tokens)}}:
                self._status_tokens = tokens
        resets = []
        for window in limits.values() if isinstance(limits := payload.get("rate_limits"), dict) else ():
            match window:
                case {"used_percentage": int(used) | float(used), "resets_at": int(reset) | float(reset)} if (
                    used >= 100
                ):
                    resets.append(reset)
        self._resets_at_utc = max(resets, default=None)

    @property
    def cost_trails(self) -> bool:
        """A status line that runs after a turn's end may have been composed before its last request."""
        shown, logged = self._status_tokens, self.log.context_tokens
        return shown is not None and logged is not None and shown != logged

    @property
    def background(self) -> dict[str, str]:
        return {
            str(each.get("id")): str(each.get("command") or each.get("description")) for each in self._tasks
        }

    @property
    def _has_subagents(self) -> bool:
        return any(each.get("type") not in _NEVER_ENDING for each in self._tasks)

    def registry_status(self) -> str | None:
        """`idle`, `shell` (idle with a background shell), `busy` or `waiting`."""
        if not self.transcript_path or len(parents := Path(self.transcript_path).parents) < 3:
            return None
        for path in (
            (self._registry_file,) if self._registry_file else (parents[2] / "sessions").glob("*.json")
        ):
            try:
                entry = json.loads(files.read_text(path))
            except ValueError:
                if path == self._registry_file and path.exists():
                    return "busy"  # Caught in the middle of a rewrite, so something is happening.
                continue
            if isinstance(entry, dict) and entry.get("sessionId") == self.id:
                self._registry_file = path
                return str(entry["status"]) if entry.get("status") else None
        self._registry_file = None
        return None

    def in_dialog(self) -> bool:
        return self._is_dialog(self.registry_status())

    def _is_dialog(self, status: str | None) -> bool:
        return status == "waiting" if status else self._asking

    def activity(self, now: float) -> Activity:
        status, transcript = self.registry_status(), self.log
        quiet = self.quiet_seconds(now, (self._prompted_at, self._end, transcript.steps, status == "waiting"))
        ended_at = transcript.ended_at if (transcript.ended_at or 0) >= self._prompted_at else None
        self.settling = bool(self._end or ended_at or status != "busy") and quiet < SILENT_END_SECONDS
        if self._is_dialog(status):
            return Activity.DIALOG
        if status in ("busy", None) and (self._has_subagents or (status and self._compacting)):
            self._subagents_at = now
            return Activity.BUSY
        if self._has_subagents and self._end and now - max(self._subagents_at, self._end[0]) < WAKE_SECONDS:
            return Activity.BUSY
        if not self.prompted_at:
            over = status != "busy"
        elif status == "busy":
            over = bool(self._end and ended_at) and quiet >= DOUBTFUL_END_SECONDS
        elif ended_at:
            last_sign = self._end[0] if self._end else ended_at
            current = self._status_at >= last_sign and not self.cost_trails
            priced = current or bool(transcript.costs.own_price(transcript.model))
            over = priced or now - last_sign >= COST_SECONDS
        elif status:
            over = quiet >= SILENT_END_SECONDS
        else:
            over = self._end is not None and quiet >= DOUBTFUL_END_SECONDS
        self.settling &= not over
        return Activity.IDLE if over else Activity.BUSY

    def turn(self, *, cut_off: bool = False) -> Turn | None:
        transcript = self.log
        written = transcript.ended_at is not None and transcript.ended_at >= self._prompted_at
        if not self.prompted_at or (cut_off and self._has_subagents):
            return None
        if written and transcript.error:
            return errors.failed_turn(
                transcript.error, transcript.text, transcript.ended_at or 0, self._resets_at_utc
            )
        if self._end and self._end[0] >= transcript.prompted_at:
            return self._end[1]
        if written and not transcript.interrupted:
            return Turn(Outcome.ANSWERED, transcript.text)
        return None if cut_off else Turn(Outcome.INTERRUPTED)
