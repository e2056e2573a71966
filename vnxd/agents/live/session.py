"""One conversation of an agent: what its hooks have said, beside its log."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from string import digits
from typing import Any

from vnxd.agents.live.launch_directory import Event
from vnxd.agents.live.submissions import Submissions
from vnxd.agents.transcripts.log import Log
from vnxd.agents.transcripts.timeline import Timeline
from vnxd.core.model.readings import Activity, Outcome, RefusedPrompt, Turn, UsageWindow
from vnxd.core.model.words import find_closed
from vnxd.core.terminal.opening import find_opening
from vnxd.host.files import Tail

Payload = dict[str, Any]
_CLOCK_SLACK_SECONDS = 0.05


@dataclass(frozen=True)
class Teammate:
    """The session of a CLI process that the terminal's agent has started."""

    session: "Session"
    pid: int | None

    @property
    def alive(self) -> bool:
        from vnxd.host import processes  # Commands that only read logs load this module too.

        process = processes.find(self.pid) if self.pid else None
        return process is not None and processes.alive(process)

    def at_work(self, now: float) -> bool:
        if self.pid and not self.alive:
            return False
        return not self.session.prompted_at or self.session.activity(now) is not Activity.IDLE


class Session(ABC):
    log: Log
    cost_due = False
    """Its turn has just ended, and the CLI's own figure for the cost is on its way."""

    def __init__(self, session_id: str, started_at: float, resumed: bool, timeline: Timeline) -> None:
        self.id = session_id
        self.started_at = started_at
        self.timeline = timeline
        self.transcript_path: str | None = None
        self.events: list[Event] = []
        self.submissions = Submissions()
        self.told: str | None = None
        self.denials = self.send_backs = 0
        self.heard: list[str] = []
        self.cost_usd: float | None = None
        self.refusal: Turn | None = None
        self.teammates: dict[str, Teammate] = {}
        """By session id, the other CLI processes that it has started and that run the same hooks."""
        self.settling = False
        """The turn seems over, and the proof is about to be written."""
        self._since = started_at if resumed else 0.0
        self._prompted_at = self._answered_prompt_at = 0.0
        self._older_background: set[str] = set()
        self._prompted_words: tuple[int, float, set[str]] = (0, 0.0, set())
        self._signs: object = None
        self._quiet_since = started_at

    @abstractmethod
    def hear(self, name: str, at: float, payload: Payload) -> None: ...

    @abstractmethod
    def hear_tool(self) -> None:
        """Tool events are many, so their payloads are not read."""

    @abstractmethod
    def activity(self, now: float) -> Activity: ...

    @abstractmethod
    def turn(self, *, cut_off: bool = False) -> Turn | None:
        """Return how the latest turn ended. With `cut_off`, only if there is proof that it did."""

    @abstractmethod
    def in_dialog(self) -> bool: ...

    @property
    @abstractmethod
    def background(self) -> dict[str, str]:
        """The commands that it has left running, by the CLI's id for each."""

    @property
    def timers(self) -> tuple[str, ...]:
        """What it has set up that will prompt it later: timers, monitors and teammates."""
        return ()

    @property
    def woke_itself(self) -> bool:
        """Whether the CLI itself began the latest turn, in a conversation that no person has taken up."""
        return False

    @property
    def background_is_new(self) -> bool:
        """Whether it started one of those commands during its latest dispatch."""
        return bool(self.background.keys() - self._older_background)

    @property
    def cost_trails(self) -> bool:
        """Whether `cost_usd` is known to lack a request that the log has."""
        return False

    @property
    def foreseen_cost_usd(self) -> float | None:
        """What `cost_usd` will be once it has all that the log has, if that can be told."""
        return None

    @property
    def usage_windows_at(self) -> float:
        """The time of the request that gave `usage_windows`, whether it was answered or refused."""
        return self.log.measured_at

    @property
    def usage_windows(self) -> dict[str, UsageWindow]:
        return {}

    @property
    def prompted_at(self) -> float:
        return max(self._prompted_at, self.log.prompted_at)

    def advance(self) -> None:
        """Take in what its own log and its teammates' have gained."""
        self.log.follow(self.timeline, 0.0 if self._since else self.started_at)
        self.log.advance()
        for teammate in self.teammates.values():
            teammate.session.advance()

    def refused_prompt(self) -> RefusedPrompt | None:
        return self.submissions.refused()

    def locate(self, transcript_path: str) -> None:
        self.transcript_path, self.log.main = transcript_path, Tail(Path(transcript_path))

    def hear_context_note(self, key: str) -> None:
        """Note that a context note has reached the model.

        Keys are a topic and a rising number, so only the last of each topic matters.
        """
        self.heard = [*(each for each in self.heard if each.rstrip(digits) != key.rstrip(digits)), key]

    def words(self, acknowledged: tuple[int, ...]) -> frozenset[str]:
        """Return the additions that the model has had. A hook can prove a prompt before the log shows it."""
        ref, at, ids = self._prompted_words
        return frozenset(
            self.log.words | (ids - self.log.dropped)
            if ref in acknowledged and at > self.log.compacted_at
            else self.log.words
        )

    def unreadable(self, turn: Turn | None) -> bool:
        """Return whether the log is gone, or the model has answered since it last gave a figure."""
        if turn and turn.outcome is Outcome.ANSWERED:
            self._answered_prompt_at = self._prompted_at
        stale = self.log.measured_at < self._answered_prompt_at - _CLOCK_SLACK_SECONDS
        return stale or bool(self.log.first_context_tokens and not self.log.found)

    def quiet_seconds(self, now: float, signs: object) -> float:
        """Return for how long these signs have been the same."""
        if signs != self._signs:
            self._signs, self._quiet_since = signs, now
        return now - self._quiet_since

    def _hear_prompt(self, at: float, payload: Payload) -> None:
        self._prompted_at = at
        opening = find_opening(str(payload.get("prompt")))
        self.submissions.add(at, opening[0] if opening else None)
        if opening:
            self.send_backs = 0
            self._prompted_words = opening[0], at, find_closed(str(payload.get("prompt")))
        if opening and opening[1].startswith("dispatch "):
            self._older_background = set(self.background)
