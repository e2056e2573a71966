"""What the ledger says of one terminal: its process, its session, and any rotation under way."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from vnxd.core.lifecycle import ALIVE, GONE, Phase, Process
from vnxd.core.model.actor import Actor
from vnxd.core.model.asks import AgentAsk
from vnxd.core.model.need import Need
from vnxd.core.model.rereading import Succession
from vnxd.core.model.values import Arm, Band, Coverage, HandoverSource, Method, Tier, Usage
from vnxd.core.reasons import Cause, Reason, WaitCode
from vnxd.core.receipts import WorkspacePrepared


class Purpose(StrEnum):
    """What a prompt is for. Each but `clear` has a template."""

    DISPATCH = "dispatch"
    RESUME = "resume"
    RESULT = "result"
    FIX = "fix"
    MORE = "more"
    TELL = "tell"
    HANDOVER = "handover"
    BOOTSTRAP = "bootstrap"
    NIGHT_SHIFT = "night_shift"
    CLEAR = "clear"


class PromptRefusals(Struct, frozen=True):
    """How often in a row a hook of the user's has refused a prompt, and what it said last."""

    count: int
    reason: Reason
    retry_at: float | None
    """None once vnxd has given the prompt up."""


class Prompt(Struct, frozen=True):
    """The one thing that vnxd is saying to a terminal, or awaiting the answer to."""

    purpose: Purpose
    ref: int
    """The `seq` of the receipt that called for it. The agent's acknowledgement carries it."""
    refusals: PromptRefusals | None = None
    pastes_words: bool = False
    """An earlier prompt has failed to bring its additions, so they are not left to its hook."""


class Refusal(Struct, frozen=True):
    """A person's no, which reached the agent in the turn of the prompt `ref`."""

    ref: int
    at: float


class Session(Struct, kw_only=True):
    """One conversation of the terminal's agent."""

    id: str
    transcript_path: str | None
    started_at: float
    seq: int
    usage: Usage = Usage()
    cost_usd: float = 0.0
    band: Band = "ok"
    compactions: int = 0
    used: bool = False
    """It has done work, as opposed to having only been bootstrapped."""
    prompted_by_person: bool = False
    """It has worked outside any dispatch since its latest one."""
    gave_no_result: bool = False
    """Its latest dispatch was held for want of a clear word."""
    typed: int = 0
    """The number of the latest typed prompt that was added to a dispatch's instruction."""
    sent_words: tuple[str, ...] = ()
    """The additions that were last sent to it as a prompt."""
    unconfirmed_turns: int = 0
    """Turns since its latest dispatch began of which nothing showed the end."""
    type: str | None = None
    rotated: bool = False
    """A rotation made it."""
    handover_path: str | None = None
    """The handover that it has been given."""
    has_rules: bool = False
    deferred: WaitCode | None = None
    """What its rotation was last recorded as waiting for."""
    lowest_score: float | None = None
    violations: int = 0
    forcing_violation: str | None = None
    quality_warning: str | None = None
    latency_warning: str | None = None
    nudge: Tier | None = None
    nudge_detail: str = ""
    gate_path: str | None = None
    """The handover that T0 must write before it may queue more work."""
    refusal: Refusal | None = None


class ResponseTimes(Struct):
    """The response times of one type of dispatch on one terminal, a sample for each dispatch."""

    seconds: list[float] = []
    since_warning: int = 0


class Block(Struct, frozen=True):
    """What keeps a terminal from working: it waits for a person, or its provider has limited it."""

    state: Literal["waiting", "limited"]
    reason: Reason
    since: float
    until: float | None = None
    ask_id: str = ""


class Rotation(Struct, kw_only=True):
    """A rotation under way, from the request for a handover to the validated session."""

    id: str
    phase: Phase
    need: Need
    requested_at: float
    handover_path: str
    earlier_path: str | None
    """The handover from which the dispatch was continued in this session."""
    context_tokens: int | None
    first_session_id: str | None
    first_transcript_path: str | None = None
    replaced_session_id: str | None
    """The session to be rid of: the first, or a fresh one that failed its validation."""
    missing_sections: list[str] = []
    cache_expiring: bool = False
    asked_to_mend: bool = False
    cut_short: bool = False
    """The handover was collected without waiting for the agent to end its turn."""
    handover_may_be_stale: bool = False
    handover_sha256: str | None = None
    handover_source: HandoverSource = "fallback"
    rot_pct: float | None = None
    coverage: Coverage | None = None
    method: Method = "respawn"
    started_at: float = 0.0
    attempt_at: float = 0.0
    failures: int = 0
    token: str | None = None
    paused: bool = False

    @property
    def replacing(self) -> bool:
        return self.phase in (Phase.REPLACING, Phase.VALIDATING)


class Terminal(Struct, kw_only=True):
    name: str
    process: Process = Process.STOPPED
    provider: str = ""
    model: str | None = None
    """The model that its process was launched with, if a dispatch named one."""
    worktree: bool = False
    arm: Arm | None = None
    """What its process was drawn for, under `rotation.control_pct`. A control is left to compact."""
    checked_out: WorkspacePrepared | None = None
    """The branch that its worktree has, with whatever is not committed yet."""
    launch: int = 0
    """The `seq` of the receipt that launched the present process."""
    launched_at: float = 0.0
    ending: Reason | None = None
    """Why the process is ending, or last ended."""
    ended_by: Actor | None = None
    """Whose command that was, if it was one."""
    not_before: float = 0.0
    crashes: int = 0
    refusals: int = 0
    """Requests in a row that the provider refused, all for the same reason."""
    refused_for: Cause | None = None
    limited_until: float = 0.0
    """When its latest limit was to end, even if a person has ended it sooner."""
    limited_until_utc: float = 0.0
    session: Session | None = None
    dispatch_id: str | None = None
    prompt: Prompt | None = None
    block: Block | None = None
    asks: dict[str, AgentAsk] = field(default_factory=dict)
    """The permissions and questions that its agent waits for."""
    parking_since: float | None = None
    last_refused_call: str | None = None
    """The id of the latest recorded call that its CLI refused without asking."""
    rotation: Rotation | None = None
    succession: Succession | None = None
    rotation_requested: bool = False
    rotation_requested_by: Actor | None = None
    undelivered_handover: str | None = None
    """The path of a handover from finished work that no session has been given yet."""
    paused: bool = False
    assigned_seq: int = 0
    assigned_at: float = 0.0
    group: str | None = None
    """The group whose dispatches it is working through."""
    parent_id: str | None = None
    """The dispatch for whose child it was opened, until its worktree is removed."""
    review_branch: str | None = None
    """The branch of the reviewer that it was opened for, until its worktree is removed."""
    scores: list[float] = []
    response_times: dict[str, ResponseTimes] = field(default_factory=dict)
    usage: Usage = Usage()
    cost_usd: float | None = None

    @property
    def alive(self) -> bool:
        return self.process in ALIVE

    @property
    def ready(self) -> bool:
        return self.process is Process.READY

    @property
    def gone(self) -> bool:
        """Whether nothing is left of its process."""
        return self.process in GONE

    def ending_for(self, cause: Cause) -> bool:
        return self.process is Process.ENDING and self.ending is not None and self.ending.code is cause

    def blocked_by(self, *causes: Cause) -> bool:
        return self.block is not None and self.block.reason.code in causes

    def given_up_prompt(self) -> Reason | None:
        """Return why the present prompt will not be sent again, if a hook has refused it too often."""
        refusals = self.prompt.refusals if self.prompt else None
        return refusals.reason if refusals and refusals.retry_at is None else None

    def prompted(self, purpose: Purpose) -> bool:
        return self.prompt is not None and self.prompt.purpose is purpose
