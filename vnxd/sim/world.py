"""The real core in virtual time, with virtual agents. Nothing fails here: the tests add the faults."""

import heapq
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, assert_never

from vnxd.core import effects, inputs
from vnxd.core.decision import Decision
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.hook_policy import HookPolicy
from vnxd.core.model.policy import Policy
from vnxd.core.model.readings import Activity
from vnxd.core.model.state import State
from vnxd.core.model.values import Instant
from vnxd.core.receipts import DispatchQueued, Predecessor, Receipt
from vnxd.core.step import step
from vnxd.sim.virtual import Environment, VirtualAgent, Work


class World(Environment):
    agent_type: type[VirtualAgent]

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.state: State | None = None
        self.ledger: list[tuple[float, Receipt]] = []
        self.agents: dict[str, VirtualAgent] = {}
        self._unqueued: list[DispatchQueued] = []
        self._wake_at: float | None = None

    def run(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Let up to this much time pass, and say whether the condition came true."""
        end = self.now + seconds
        while not until():
            next_event = self._events[0][0] if self._events else float("inf")
            wake_at = self._wake_at if self.state and self._wake_at is not None else float("inf")
            if min(next_event, wake_at) > end:
                self.now = end
                return False
            self.now = max(self.now, min(next_event, wake_at))
            if next_event <= wake_at:
                heapq.heappop(self._events)[2]()
            else:
                self.submit(inputs.Tick())
        return True

    # The daemon

    def start(self) -> None:
        self.state = State(fleet=Fleet(), policy=self.policy)
        self.submit(inputs.Started(pid=1, version="virtual"))

    def _later_in_daemon(self, seconds: float, action: Callable[[], object]) -> None:
        """Schedule work of the daemon's, which is dropped if the daemon dies first."""
        state = self.state

        def act() -> None:
            if self.state is state:
                action()

        self.later(seconds, act)

    def submit(self, event: inputs.Input) -> Decision | None:
        if not self.state:
            return None
        decision = step(self.state, event, self.instant())
        self._wake_at = decision.wake_at
        if not self._record(decision):
            return None
        for effect in decision.effects:
            self._perform(effect)
        return decision

    def instant(self) -> Instant:
        return Instant(self.now, self.now)

    def _record(self, decision: Decision) -> bool:
        """Add the receipts to the ledger, and say whether the daemon is still there to act on them."""
        self.ledger += [(self.now, receipt) for receipt in decision.receipts]
        return True

    def observe(self, agent: VirtualAgent) -> None:
        if self.state:
            self._later_in_daemon(0, partial(self._send_readings, agent))

    def _send_readings(self, agent: VirtualAgent) -> None:
        while self.state and agent.adopted_by is self.state and agent.reported < len(agent.cleared):
            agent.reported += 1
            self.submit(inputs.Observed(agent.terminal, agent.cleared[agent.reported - 1]))
        if agent.adopted_by is self.state:
            self.submit(inputs.Observed(agent.terminal, agent.reading()))

    # The queue

    def add(
        self, dispatch_id: str, work: Work | None = None, after: Iterable[str] = (), **fields: Any
    ) -> None:
        fields["predecessors"] = tuple(Predecessor(name=name, state="unknown") for name in after)
        self.work[dispatch_id] = work or self.work_type()
        fields = {"priority": "P1", "source": "", "title": "", "body_sha256": ""} | fields
        self._unqueued.append(DispatchQueued(dispatch_id=dispatch_id, claim=f"c{self.unique()}", **fields))
        if self.state and len(self._unqueued) == 1:
            self._later_in_daemon(0, self._queue_files)

    def _queue_files(self) -> None:
        while batch := self._unqueued[:100]:
            if not self.submit(self._arrival(batch)):
                return
            del self._unqueued[: len(batch)]

    def _arrival(self, batch: list[DispatchQueued]) -> inputs.Arrived:
        return inputs.Arrived(tuple(batch))

    @property
    def drained(self) -> bool:
        return self.state is not None and not self._unqueued and not self.state.fleet.dispatches

    # Effects

    def _perform(self, effect: effects.Effect) -> None:
        match effect:
            case HookPolicy():
                self.agents[effect.terminal].hook_policy = effect
            case effects.Launch(terminal, launch):
                self.agents[terminal] = self.agent_type(self, terminal, launch)
                self.agents[terminal].adopted_by = self.state
                self.observe(self.agents[terminal])
            case effects.Deliver():
                self._later_in_daemon(0.02, partial(self._paste, self.agents[effect.terminal], effect))
            case effects.EndAgent():
                self._later_in_daemon(0.2, partial(self._end_agent, effect))
            case effects.ProbeCli():
                self._later_in_daemon(0.1, partial(self.submit, inputs.JobDone(effect, True)))
            case effects.CollectHandover():
                self._later_in_daemon(
                    0.05, lambda: self.submit(inputs.JobDone(effect, self._collect_handover(effect)))
                )
            case effects.MeasureRereading():  # Its agents read no files.
                self._later_in_daemon(0.05, partial(self.submit, inputs.JobDone(effect, False)))
            case effects.RunCheck():
                outcome = self._check_outcome(effect)
                self._later_in_daemon(outcome.seconds, partial(self.submit, inputs.JobDone(effect, outcome)))
            case effects.AnswerRequest():
                raise NotImplementedError(f"this world's agents ask nothing, so there is no use for {effect}")
            case effects.Abort():
                pass  # The check runs to its end, and the core drops its result.
            case (
                effects.PrepareWorkspace()
                | effects.ExamineMerge()
                | effects.CommitWorkspace()
                | effects.RemoveWorkspace()
                | effects.PublishResult()
                | effects.BeginReview()
                | effects.FreezeWork()
                | effects.EndReview()
                | effects.LandingJob()
            ):
                raise NotImplementedError(f"this world has no git for {effect}")
            case _:
                assert_never(effect)

    def _paste(self, agent: VirtualAgent, delivery: effects.Deliver) -> None:
        taken = agent.session is not None and delivery.ref in agent.reading().acknowledged
        if agent.activity is not Activity.IDLE or agent.obstacle or taken:
            self.submit(
                inputs.Delivered(delivery.terminal, delivery.ref, "obstructed", obstacle=agent.obstacle)
            )
        elif not agent.box and not delivery.may_paste:
            self.submit(inputs.Delivered(delivery.terminal, delivery.ref, "gone"))
        else:
            self._type(agent, delivery)

    def _type(self, agent: VirtualAgent, delivery: effects.Deliver) -> None:
        agent.box = delivery
        agent.submit()
        self.submit(inputs.Delivered(delivery.terminal, delivery.ref, "submitted", pasted=True))

    def _end_agent(self, job: effects.EndAgent) -> None:
        agent = self.agents.get(job.terminal)
        if agent and agent.launch == job.launch:
            agent.activity = Activity.EXITED
            self._send_readings(agent)
        self.submit(inputs.JobDone(job, True))

    def _collect_handover(self, job: effects.CollectHandover) -> effects.Handover | effects.Incomplete:
        whole = self.written.get(job.path)
        if whole is False and job.may_mend:
            return effects.Incomplete(("Next Steps",))
        if whole is None and job.may_ask_for_file:
            return effects.Incomplete(())
        known = self.sessions[job.session_id].inherited
        if not whole:  # The handover that vnxd builds repeats the earlier one's completed work.
            known = self.handovers.get(job.earlier_path or "", {}) | known
        self.handovers[job.path] = {task: done for task, done in known.items() if task[0] == job.dispatch_id}
        digest = str(sorted(self.handovers[job.path].items()))
        return effects.Handover("agent" if whole else "fallback", tokens=500, sha256=digest)

    def _check_outcome(self, job: effects.RunCheck) -> effects.CheckOutcome:
        number = 1 if job.check.prints_number else None
        return effects.CheckOutcome(seconds=5, output_path="", exit_status=0, number=number)
