"""One session's turns, pieced together from three witnesses that each miss something.

Hooks are prompt, but none fires when the context limit ends a turn, and a user's own Stop hook can
keep a turn going after ours has fired. The transcript has every figure, but lands 100 to 150 ms
after the hooks. The CLI's status registry sees dialogs and background subagents, but is internal.
"""

import json
import os
import time
from pathlib import Path

from vnxd.agents.claude import errors
from vnxd.agents.claude.cost_forecast import CostForecast
from vnxd.agents.claude.hooks import INTERIM, STATUS_LINE
from vnxd.agents.claude.transcript import Transcript
from vnxd.agents.live.session import Payload, Session
from vnxd.agents.transcripts import usage_windows
from vnxd.agents.transcripts.timeline import Timeline
from vnxd.core.dispatch import result_line
from vnxd.core.model.readings import Activity, Outcome, Turn, UsageWindow, full_until
from vnxd.host import files

COST_SECONDS = 1.0
"""The status line, which alone has the cost and the usage windows, runs 300 ms after a turn ends."""
SILENT_END_SECONDS = 2.0
DOUBTFUL_END_SECONDS = 10.0
WAKE_SECONDS = 3.0
"""The registry can say `idle` between a subagent's end and the turn that its result starts."""
_NEVER_ENDING = ("shell", "monitor")
_HOOK_SECONDS = 1.0
_PROMPTING = ("monitor", "teammate")


class ClaudeSession(Session):
    log: Transcript

    def __init__(self, session_id: str, started_at: float, resumed: bool, timeline: Timeline) -> None:
        super().__init__(session_id, started_at, resumed, timeline)
        self.log = Transcript(since=self._since)
        self._tasks: list[Payload] = []
        self._crons: list[Payload] = []
        self._listed_at = 0.0
        self._searched = False
        self._earlier_cost_usd: float | None = None if resumed else 0.0
        self._status_at = self._subagents_at = 0.0
        self._status_tokens: int | None = None
        self._end: tuple[float, Turn] | None = None
        self._windows: dict[str, UsageWindow] = {}
        self._cost_is_interim = False
        self._forecast = CostForecast()
        self._waiting_for: object = None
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
            self._crons = [each for each in payload.get("session_crons") or () if isinstance(each, dict)]
            self._listed_at = at
        elif name == "StopFailure":
            self._end = (at, self._failed_turn(str(payload.get("error")), message, at))
        elif name == "Interrupt":
            self._end = (at, Turn(Outcome.INTERRUPTED))

    def advance(self) -> None:
        """Take in the transcript. `EnterWorktree` and `ExitWorktree` move it to another project's folder."""
        super().advance()
        if self.log.found or not self.transcript_path or (self._searched and not self.prompted_at):
            return
        self._searched, old = True, Path(self.transcript_path)
        if not old.exists() and (moved := next(old.parent.parent.glob(f"*/{old.name}"), None)):
            self.transcript_path = os.path.realpath(moved)
            self.log.move(Path(self.transcript_path))
            self.log.advance()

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
        self._windows |= usage_windows.from_status_line(payload.get("rate_limits"))
        self._cost_is_interim = payload.get(INTERIM) is True

    @property
    def usage_windows(self) -> dict[str, UsageWindow]:
        """The status line does not run while the limit's menu is up, so a refusal's own words come last."""
        return self._windows | (self.log.refused_by if self.log.error else {})

    @property
    def usage_windows_at(self) -> float:
        """The status line trails a request, and repeats old figures when it runs for another reason."""
        refused_at = self.log.ended_at if self.log.error and self.log.refused_by else None
        return refused_at or min(self.log.measured_at, self._status_at)

    def _failed_turn(self, error: str, message: str, at: float) -> Turn:
        at_utc = self.timeline.utc(at)
        return errors.failed_turn(error, message, at_utc, full_until(self.usage_windows.values(), at_utc))

    @property
    def cost_trails(self) -> bool:
        """A status line that runs after a turn's end may have been composed before its last request."""
        shown, logged = self._status_tokens, self.log.context_tokens
        return self._cost_is_interim or (shown is not None and logged is not None and shown != logged)

    @property
    def foreseen_cost_usd(self) -> float | None:
        return self._forecast.cost_usd(self.log.costs.cost_usd, self.log.model)

    def _compare_costs(self) -> None:
        log = self.log
        if self._status_tokens == log.context_tokens and self._status_at >= log.measured_at:
            self._forecast.compare(log.measured_at, log.model, self.cost_usd, log.costs.cost_usd)

    def _needs_status_line(self) -> bool:
        """Return whether the end of a turn must wait for the status line.

        A forecast of the cost stands in for it only after a Result line, when the next dispatch may be due.
        """
        if self._windows:
            return True
        if self.log.costs.own_price(self.log.model):
            return False
        if self.foreseen_cost_usd is None or self._cost_is_interim or not self._end:
            return True
        return not result_line.read(self._end[1]).has_result_line

    @property
    def background(self) -> dict[str, str]:
        return {str(each.get("id")): _describe(each) for each in (*self._tasks, *self._crons)}

    @property
    def timers(self) -> tuple[str, ...]:
        """What will prompt it later, as the last Stop hook listed it, and any timer set by a call since."""
        listed = (*self._crons, *(each for each in self._tasks if each.get("type") in _PROMPTING))
        return (*map(_describe, listed), *["a timer"] * (self.log.timer_set_at > self._listed_at))

    @property
    def woke_itself(self) -> bool:
        """A hook tells of a prompt before the transcript tells whose it is."""
        return self.log.woke_itself and self.log.spoken_to_at >= self._prompted_at - _HOOK_SECONDS

    def _only_teammates_rest(self, now: float) -> bool:
        """Return whether the lead and all its teammates in panes are done. The registry still says `busy`."""
        kinds = [each.get("type") for each in self._tasks if each.get("type") not in _NEVER_ENDING]
        if set(kinds) != {"teammate"} or len(self.teammates) < len(kinds) or not self._answered:
            return False
        return not any(each.at_work(now) for each in self.teammates.values())

    @property
    def _answered(self) -> bool:
        """Whether the transcript ends in the model's last word on the latest prompt."""
        return self.log.answered_at is not None and self.log.answered_at >= self._prompted_at

    @property
    def _has_subagents(self) -> bool:
        return any(each.get("type") not in _NEVER_ENDING for each in self._tasks)

    def registry_status(self) -> str | None:
        """Read the CLI's own status: `idle`, `shell` (idle with a background shell), `busy` or `waiting`."""
        if not self.transcript_path or len(parents := Path(self.transcript_path).parents) < 3:
            return None
        for path in (
            (self._registry_file,) if self._registry_file else (parents[2] / "sessions").glob("*.json")
        ):
            try:
                entry = json.loads(files.read_text(path))
            except ValueError:
                if path == self._registry_file and _just_written(path):
                    return "busy"  # Caught in the middle of a rewrite, so something is happening.
                continue
            if isinstance(entry, dict) and entry.get("sessionId") == self.id:
                self._registry_file, self._waiting_for = path, entry.get("waitingFor")
                return str(entry["status"]) if entry.get("status") else None
        self._registry_file = None
        return None

    def in_dialog(self) -> bool:
        return self._is_dialog(self.registry_status())

    def _is_dialog(self, status: str | None) -> bool:
        return status == "waiting" if status else self._asking

    def _turn_status(self) -> str | None:
        """Read the registry, but take the menu that a usage limit opens for the end of the turn."""
        status = self.registry_status()
        limited = self._end is not None and self._end[1].outcome is Outcome.USAGE_LIMIT
        return "idle" if limited and (status, self._waiting_for) == ("waiting", "dialog open") else status

    def activity(self, now: float) -> Activity:
        status, transcript, self.cost_due = self._turn_status(), self.log, False
        self._compare_costs()
        if status == "busy" and self._only_teammates_rest(now):
            status = "idle"
        # The registry can say idle a moment before the transcript says why, so that change is a sign too.
        signs = (self._prompted_at, self._end, transcript.steps, status == "waiting", status == "busy")
        quiet = self.quiet_seconds(now, signs)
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
            self.cost_due = not current and now - last_sign < COST_SECONDS
            over = not self.cost_due or not self._needs_status_line()
        elif status:
            over = quiet >= SILENT_END_SECONDS
        else:
            over = (self._end is not None or self._answered) and quiet >= DOUBTFUL_END_SECONDS
        self.settling &= not over
        return Activity.IDLE if over else Activity.BUSY

    def turn(self, *, cut_off: bool = False) -> Turn | None:
        transcript = self.log
        written = transcript.ended_at is not None and transcript.ended_at >= self._prompted_at
        if not self.prompted_at or (cut_off and self._has_subagents):
            return None
        if written and transcript.error:
            return self._failed_turn(transcript.error, transcript.text, transcript.ended_at or 0)
        if self._end and self._end[0] >= transcript.prompted_at:
            return self._end[1]
        if written and transcript.interrupted:
            return None if cut_off else Turn(Outcome.INTERRUPTED)
        if written or (self._answered and not cut_off):
            return Turn(Outcome.ANSWERED, transcript.text)
        return None if cut_off else Turn(Outcome.UNKNOWN)


def _describe(task: Payload) -> str:
    if "schedule" in task:
        return f"the timer `{task['schedule']}`"
    return str(task.get("command") or task.get("description"))


def _just_written(path: Path) -> bool:
    """Return whether the file is new. One that a full disk has left empty must not mean `busy` for ever."""
    try:
        return abs(time.time() - path.stat().st_mtime) < DOUBTFUL_END_SECONDS
    except OSError:
        return False
