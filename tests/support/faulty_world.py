"""The virtual world with faults, git worktrees, and a daemon that can die after any receipt."""

import copy
from functools import partial

from msgspec.structs import replace

from tests.support.faulty_agent import FaultyAgent
from tests.support.virtual_git import VirtualGit
from tests.support.virtual_merges import VirtualMerges
from tests.support.work import Work
from vnxd.core import effects, fold, inputs
from vnxd.core.landing.jobs import ReadTips
from vnxd.core.lifecycle import Process
from vnxd.core.model.fleet import Fleet
from vnxd.core.model.readings import Activity, Reading
from vnxd.core.model.state import State
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Cause, Reason
from vnxd.core.receipts import Diff, DispatchEnded, DispatchQueued, Predecessor, event_type
from vnxd.core.step import step
from vnxd.sim.world import World


class FaultyWorld(World):
    agent_type = FaultyAgent
    work_type = Work
    resets_at_utc = None
    clock_stepped = False
    audits = False
    """After each step, prove that tending every terminal would have changed nothing."""

    def __init__(self, policy):
        super().__init__(policy)
        self.happens = lambda fault: False
        """Asked at each point where a fault could strike, with the fault's name."""
        self.downtime = lambda: 2.0
        self.work_for = {}
        self.accounts = {}
        """The subscription of each provider that has one."""
        self.on_night_turn = lambda turn: None

        # What really happened, to hold the ledger against.
        self.steps = {}
        self.last_words = {}
        self.accepted = set()
        self.prompts = []
        self.notes = []
        self.heard = {}
        """By session and dispatch, the additions that the model has had since it was last given the task."""
        self.asked = {}
        self.set_back = []
        """When the clock was set back, and by how many seconds."""
        self.git = VirtualGit()
        self.merges = VirtualMerges()
        self.repair_work = lambda dispatch_id: Work()
        self._starts = {}
        self.worktrees = {}
        self.uncommitted = {}
        self.commits = {}
        """The commit that was made for each branch's review, until its agent works on."""
        self.frozen = set()
        """The terminals in whose worktree all that is written is undone."""
        self.reviewed = {}
        """The commit that each reviewer was given."""
        self.spent = Usage()

    # The daemon

    def replay(self):
        fleet = Fleet()
        for at, receipt in self.ledger:
            fold.apply(fleet, receipt, at)
        return fleet

    def _open_ledger(self):
        return self.replay()

    def start(self):
        if self.state:
            return
        state = self.state = State(fleet=self._open_ledger(), policy=self.policy)
        for terminal in state.fleet.terminals.values():
            if terminal.process not in (Process.STOPPED, Process.DOWN):
                known = terminal.session.id if terminal.session else None
                self._later_in_daemon(0.01, partial(self._adopt, terminal.name, terminal.launch, known))
        self._later_in_daemon(0.02, self._queue_files)
        self.submit(inputs.Started(pid=1, version="virtual"))

    def kill(self, *, restart=True):
        self.state = None
        for agent in self.agents.values():
            agent.hook_policy = None
        if restart:
            self.later(self.downtime(), self.start)

    def reboot(self):
        self.kill()
        for agent in self.agents.values():
            agent.die()

    def submit(self, event):
        if self.state and isinstance(event, inputs.Command) and event.verb == "accept":
            dispatch = self.state.fleet.dispatches.get(event.target)
            self.accepted |= {(dispatch.id, dispatch.attempt.number)} if dispatch else set()
        decision = super().submit(event)
        if decision and self.audits and not self.state.stopped:
            again = step(self.state, inputs.Tick(), self.instant())
            found = (again.receipts, again.effects, again.wake_at)
            assert found == ([], [], decision.wake_at), (event, vars(again))
        return decision

    def _record(self, decision):
        for receipt in decision.receipts:
            self.ledger.append((self.now, receipt))
            if self.happens("daemon_crash"):
                self.kill()
                return False
        return True

    def _adopt(self, terminal, launch, known):
        agent = self.agents.get(terminal)
        if not agent or agent.launch != launch:
            lost = Reading(launch=launch, activity=Activity.EXITED, exit=Reason(Cause.TERMINAL_LOST))
            self.submit(inputs.Observed(terminal, lost))
            return
        ids = [reading.session_id for reading in agent.cleared]
        unaccounted = agent.cleared[ids.index(known) :] if known in ids else [] if known else agent.cleared
        agent.adopted_by, agent.reported = self.state, len(agent.cleared) - len(unaccounted)
        self._send_readings(agent)

    # The queue

    def work_of(self, dispatch_id):
        """Return a dispatch's work. A fork's branch does the fork's, unless `work_for` gives it its own."""
        if ".repair-" in dispatch_id and dispatch_id not in self.work_for:
            self.work_for[dispatch_id] = self.repair_work(dispatch_id)
        return self.work_for.get(dispatch_id) or super().work_of(dispatch_id.partition(".")[0])

    def _check_outcome(self, job):
        outcomes = self.work_of(job.dispatch_id or "validation").checks.get(job.check.name)
        if not outcomes:
            return super()._check_outcome(job)
        return outcomes.pop(0) if len(outcomes) > 1 else outcomes[0]

    def _arrival(self, batch):
        def bound(order, name):
            for _, receipt in reversed(self.ledger):
                if receipt.dispatch_id == name and isinstance(receipt, DispatchEnded) and receipt.final:
                    state = event_type(type(receipt).__name__).removeprefix("dispatch_")
                    if state == "superseded":
                        break
                    return Predecessor(name=name, dispatch_id=name, state=state)
                if receipt.dispatch_id == name and isinstance(receipt, DispatchQueued):
                    return Predecessor(name=name, dispatch_id=name, state="open")
            if name in [each.dispatch_id for each in batch[: batch.index(order)]]:
                return Predecessor(name=name, dispatch_id=name, state="open")
            return Predecessor(name=name, state="unknown")

        return super()._arrival(
            [
                replace(order, predecessors=tuple(bound(order, each.name) for each in order.predecessors))
                for order in batch
            ]
        )

    # Effects

    def _perform(self, effect):
        match effect:
            case effects.Launch(terminal) if terminal in self.agents:
                assert self.agents[terminal].activity is Activity.EXITED, f"{terminal} has a live agent"
                super()._perform(effect)
            case effects.Job() if self.happens("job_fails"):
                self._later_in_daemon(0.1, partial(self.submit, inputs.JobFailed(effect)))
            case effects.AnswerRequest():
                self._later_in_daemon(0.05, partial(self._answer_request, effect))
            case effects.LandingJob():
                seconds, result = self.git.do(effect)
                self._later_in_daemon(seconds, partial(self.submit, inputs.JobDone(effect, result)))
                if not isinstance(effect, ReadTips) and self.happens("daemon_crash_in_landing"):
                    self._later_in_daemon(seconds / 2, self.kill)
            case effects.ExamineMerge():
                self._later_in_daemon(
                    0.1, lambda: self.submit(inputs.JobDone(effect, self.merges.examine(effect)))
                )
            case effects.RemoveWorkspace(terminal):
                assert terminal not in self.uncommitted, f"{terminal}'s worktree is removed with work in it"
                self.worktrees.pop(terminal, None)
                self._later_in_daemon(0.1, partial(self.submit, inputs.JobDone(effect, effects.Removed())))
            case effects.BeginReview():
                self._later_in_daemon(0.1, lambda: self.submit(inputs.JobDone(effect, self._lay_out(effect))))
            case effects.FreezeWork(terminal):
                self.frozen.add(terminal)
                self._later_in_daemon(0.1, partial(self.submit, inputs.JobDone(effect, True)))
            case effects.EndReview(terminal):
                self.frozen.discard(terminal)
                self._later_in_daemon(0.1, partial(self.submit, inputs.JobDone(effect, "findings")))
            case effects.PublishResult(dispatch_id):
                published = effects.Published(f"vnxd/{dispatch_id}", Diff(1, 1, 0))
                self._later_in_daemon(0.1, partial(self.submit, inputs.JobDone(effect, published)))
            case effects.PrepareWorkspace() | effects.CommitWorkspace():
                self._later_in_daemon(0.1, lambda: self.submit(inputs.JobDone(effect, self._git(effect))))
            case _:
                super()._perform(effect)

    def _answer_request(self, job):
        agent = self.agents[job.terminal]
        settled = agent.take_answer(job)
        if self.happens("daemon_crash_in_delivery"):
            self.kill()
        self.submit(inputs.JobDone(job, settled))

    def _type(self, agent, order):
        result = partial(inputs.Delivered, order.terminal, order.ref, pasted=True)
        if self.happens("frozen"):
            self._later_in_daemon(20, partial(self.submit, result("unresponsive")))
            return
        agent.box = order
        if self.happens("daemon_crash_in_delivery"):
            self.kill()
            return
        if self.happens("prompt_vanishes"):
            agent.box = None
        elif not self.happens("enter_lost"):
            agent.submit()
        if self.happens("daemon_crash_in_delivery"):
            self.kill()
        self.submit(result("submitted"))

    def _lay_out(self, job):
        """Commit a dispatch's work for a reviewer, and give that the next of the work's `reviews`."""
        if self.happens("git_fails"):
            return Reason(Cause.WORKSPACE_ERROR, "git failed")
        commit = job.work
        if not isinstance(commit, str):
            commit = self.commits.setdefault(job.work.branch, f"c{self.unique()}")
        if job.reviewer_id not in self.work_for:
            reviews = self.work_of(job.author_id).reviews
            self.work_for[job.reviewer_id] = reviews.pop(0) if reviews[1:] else copy.deepcopy(reviews[0])
        self.reviewed[job.reviewer_id] = commit
        return effects.Reviewable(commit, f"copy of {commit}")

    def _git(self, job):
        if self.happens("git_fails"):
            return Reason(Cause.WORKSPACE_ERROR, "git failed")
        if isinstance(job, effects.CommitWorkspace) and job.snapshot:
            return effects.Committed(f"commit{self.unique()}", Diff(1, 1, 0))
        self.worktrees.pop(job.terminal, None)
        self.uncommitted.pop(job.terminal, None)
        self.frozen.discard(job.terminal)
        if isinstance(job, effects.CommitWorkspace):
            if (reviewed := self.commits.pop(job.branch, None)) and not self.happens("late_write"):
                return effects.Committed(reviewed, Diff(1, 1, 0))
            parents = self._starts.get(job.dispatch_id) or ["base"]
            commit = self.git.commit(f"commit{self.unique()}", *parents, change=job.dispatch_id)
            return effects.Committed(commit, Diff(1, 1, 0))
        self._starts[job.dispatch_id] = [
            each.commit for each in (*job.predecessors, *job.sides) if each.commit
        ]
        conflicting = len(job.predecessors) > 1 and not job.conflicted and self.happens("merge_conflict")
        if conflicting and not job.resolves_conflicts:
            return Reason(Cause.MERGE_CONFLICT, "they do not merge")
        branch = f"vnxd/{job.dispatch_id}"
        assert branch not in self.uncommitted.values(), f"{branch} is taken from a worktree with work on it"
        self.worktrees = {name: each for name, each in self.worktrees.items() if each != branch}
        self.worktrees[job.terminal] = branch
        return effects.Prepared(
            job.terminal, branch, "base", merge=self.merges.prepare(job, conflicting=conflicting)
        )
