"""The prompts that a session was given, and which of vnxd's have reached the model.

vnxd's prompt hook runs beside the user's, and cannot tell whether one of those refuses the prompt.
"""

from dataclasses import dataclass

from vnxd.agents.transcripts.log import HookRefusal, Log
from vnxd.core.model.readings import RefusedPrompt

_KEPT = 32
_CLOCK_SLACK_SECONDS = 0.05


@dataclass
class Submission:
    at: float
    ref: int | None
    """None for a prompt that is not vnxd's."""
    taken: bool = False
    """A later hook shows that the model is at work."""
    refusal: HookRefusal | None = None


class Submissions:
    def __init__(self) -> None:
        self._all: list[Submission] = []

    def add(self, at: float, ref: int | None) -> None:
        ours = [each for each in self._all if each.ref is not None]
        kept = self._all if len(self._all) < 2 * _KEPT else ours[-_KEPT:]
        self._all = [*kept, Submission(at, ref)]

    def confirm(self) -> None:
        """Note that the latest prompt has set the model to work.

        It was not refused, then, although Gemini logs the same words when a hook sends the agent back.
        """
        if self._all:
            self._all[-1].taken, self._all[-1].refusal = True, None

    def match(self, refusals: list[HookRefusal]) -> None:
        """Give each refusal to the last prompt before it."""
        for refusal in refusals:
            before = [each for each in self._all if each.at <= refusal.at + _CLOCK_SLACK_SECONDS]
            if before and not before[-1].taken and before[-1].at >= refusal.after - _CLOCK_SLACK_SECONDS:
                before[-1].refusal = refusal

    @property
    def latest_refusal(self) -> HookRefusal | None:
        return self._all[-1].refusal if self._all else None

    def acknowledged(self, log: Log, *, turn_over: bool) -> tuple[int, ...]:
        """List the references that the model has had. Once a turn is over, all did that were not refused."""
        settled = (each for each in self._all if each.taken or turn_over or each is not self._all[-1])
        taken = {each.ref for each in settled if each.ref is not None}
        refused = {each.ref for each in self._all if each.refusal}
        return tuple(sorted((taken | set(log.acknowledged)) - refused)[-8:])

    def refused(self) -> RefusedPrompt | None:
        """Return the latest of vnxd's prompts, if it was refused."""
        latest = next((each for each in reversed(self._all) if each.ref is not None), None)
        if not latest or latest.ref is None or not latest.refusal:
            return None
        return RefusedPrompt(latest.ref, latest.refusal.reason, latest.refusal.kept)
