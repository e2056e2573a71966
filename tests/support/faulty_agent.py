"""A virtual agent that works step by step, and fails in each way that its `Work` lists."""

from functools import partial

from msgspec.structs import replace

from tests.support.virtual_asks import Asking
from vnxd.core.model.hook_policy import Tools
from vnxd.core.model.loops import CallHistory, Repetition
from vnxd.core.model.readings import Activity, Outcome, RefusedPrompt, Turn, UsageWindow
from vnxd.core.model.terminal import Purpose
from vnxd.core.model.words import Typed
from vnxd.core.reasons import Cause, Reason
from vnxd.sim.virtual import VirtualAgent

_WORK = (Purpose.DISPATCH, Purpose.FIX, Purpose.TELL)
MOST_REPEATS = 40
FAILED_TURNS = {
    "interrupt": Outcome.INTERRUPTED,
    "traceless": Outcome.UNKNOWN,
    "usage_limit": Outcome.USAGE_LIMIT,
    "api_error": Outcome.API_ERROR,
    "login": Outcome.LOGIN,
}


class FaultyAgent(Asking, VirtualAgent):
    attended_at_utc = None
    background = ()
    background_is_new = False
    woke_itself = False
    waiting_since = None
    """When it ended its turn to wait for a background command."""
    had_its_wait = False
    """Its work has had the one deadline for background commands."""
    blind = False
    refusal = None
    refused_prompt = None
    usage_windows = ()
    usage_windows_at = 0.0
    night_turn = None
    logins_to_fail = 0
    typed = ()
    from_hooks = frozenset()
    """The additions that a hook has given this session. Its log shows them once the tool has run."""
    repeats = 0
    calls_finished = 0
    on_answer = None
    """Call it to answer the dialog that is open."""

    def __init__(self, world, terminal, launch):
        super().__init__(world, terminal, launch)
        self.account = world.accounts.get(world.state.fleet.terminals[terminal].provider)

    def reading(self, activity=None):
        reading = super().reading(activity)
        if not self.session:
            return reading
        return replace(
            self.with_requests(reading),
            acknowledged=() if self.blind else reading.acknowledged,
            response_seconds=self._work().response_seconds,
            refusal=self.refusal,
            refused_prompt=self.refused_prompt,
            usage_windows=self.usage_windows,
            usage_windows_at_utc=self.usage_windows_at,
            background=self.background,
            background_is_new=self.background_is_new and bool(self.background),
            woke_itself=self.woke_itself,
            attended_at_utc=self.attended_at_utc,
            blind=self.blind,
            typed=self.typed,
            calls=self._call_history(),
        )

    def _call_history(self):
        """Build the history that loops are found in. Each step counts as a change to the files."""
        steps = len(self.world.steps.get(self.session.task, ()))
        return CallHistory(
            finished=self.calls_finished,
            prompt_ref=max(self.session.acknowledged, default=0),
            repetition=Repetition(count=self.repeats, calls=("make",), failure="no rule")
            if self.repeats
            else None,
            trees=(f"tree{steps}",),
        )

    def _repeat(self, *, deaf):
        """Make the same call again, until a note or a denial stops that, or `MOST_REPEATS` is passed."""
        hook_policy, self.repeats = self._current_hook_policy(), self.repeats + 1
        notes = [each for each in hook_policy.notes if each.topic == "loop"] if hook_policy else []
        self.world.notes += notes
        self.session.heard |= {each.key for each in notes}
        if hook_policy and hook_policy.tools is not Tools.FREE:
            self.repeats = 0
            self._denied(hook_policy)
        elif (notes and not deaf) or self.repeats > MOST_REPEATS:
            self.repeats = 0
            self._later(0, self._step)
        else:
            self.calls_finished += 1
            self.request(0)
            self._later(2, partial(self._repeat, deaf=deaf))

    def begin_session(self):
        super().begin_session()
        self.typed, self.from_hooks = (), frozenset()
        self.background_is_new, self.waiting_since = False, None

    def type(self, text):
        """Take a person's prompt into the turn under way."""
        if self.session and self.session.task:
            self.typed += (Typed(len(self.typed) + 1, self.session.acknowledged[-1], text),)
            self._hear([text])
            self.changed()

    def _hear(self, texts):
        if texts:
            self.world.heard.setdefault((self.session.id, self.session.task[0]), []).extend(texts)

    def _take_offer(self):
        hook_policy = self._current_hook_policy()
        offered = (
            hook_policy.offer.words
            if hook_policy and hook_policy.offer and not hook_policy.offer.beside_prompt
            else ()
        )
        self._hear([each.text for each in offered if each.id not in self.from_hooks])
        self.from_hooks |= {each.id for each in offered}

    def die(self):
        self.activity = Activity.EXITED
        self.changed()

    def show_dialog(self, then):
        before, self.activity, self.obstacle = self.activity, Activity.DIALOG, Reason(Cause.DIALOG, "Allow?")

        def answered():
            if self.activity is Activity.DIALOG:
                self.activity, self.obstacle, self.on_answer = before, None, None
                then()
                self.changed()

        self.on_answer = answered

    def submit(self):
        order, world = self.box, self.world
        self.refused_prompt, self.woke_itself = None, False
        if order.purpose is not Purpose.CLEAR and world.happens("prompt_refused"):
            self.box, self.refused_prompt = None, RefusedPrompt(order.ref, "the user's hook says no")
            self.changed()
            return
        if order.purpose is Purpose.DISPATCH and order.branch:
            assert world.worktrees.get(self.terminal) == order.branch, "it works on another's branch"
            world.uncommitted[self.terminal] = order.branch
        assert not (order.branch and order.purpose in _WORK and self.terminal in world.frozen), (
            "it is under review"
        )
        fixing = order.purpose is Purpose.FIX and order.branch in world.commits
        if fixing and not world.happens("fix_changes_nothing"):
            del world.commits[order.branch]
        self.had_its_wait &= order.purpose not in _WORK
        if order.purpose is Purpose.RESULT and self.waiting_since is not None and not self.had_its_wait:
            self.had_its_wait = True
            waited = world.now - self.waiting_since
            assert waited >= world.policy.limits.background_seconds, "its background command got no time"
        self.night_turn = order.night_turn
        self.background_is_new &= order.purpose is not Purpose.DISPATCH
        self.waiting_since = None
        if order.purpose is not Purpose.CLEAR:
            world.prompts.append(order)
            world.notes += hook_policy.notes if (hook_policy := self._current_hook_policy()) else ()
        super().submit()
        if order.purpose is Purpose.DISPATCH:
            world.heard.pop((self.session.id, order.dispatch_id), None)
        self._hear([each.text for each in order.words])

    def request(self, growth_tokens):
        before, self.usage_windows = self.session.usage, ()
        super().request(growth_tokens)
        self.world.spent += self.session.usage - before
        self._hear_of_quota()

    def _hear_of_quota(self):
        self.usage_windows_at = utc = self.world.instant().utc
        self.usage_windows = (self.account.window(utc),) if self.account else ()

    def _take_night_turn(self):
        self.request(0)
        self.world.on_night_turn(self.night_turn)
        self._later(20, partial(self._end_turn, Outcome.ANSWERED, "I have looked."))

    def _refused_for_quota(self):
        self._hear_of_quota()
        self._end_turn(Outcome.USAGE_LIMIT, "the limit is reached")
        self.session.turn = replace(self.session.turn, resets_at_utc=self.account.resets_at)

    def _end_turn(self, outcome, message=""):
        super()._end_turn(outcome, message)
        self.session.turn = replace(self.session.turn, resets_at_utc=self.world.resets_at_utc)

    def _validate(self, order):
        if self.world.happens("bootstrap_limited"):
            self._end_turn(Outcome.USAGE_LIMIT)
        else:
            super()._validate(replace(order, token="Eh?") if self.world.happens("forgetful") else order)

    def _step(self):
        if self.night_turn:
            self._take_night_turn()
            return
        session, work = self.session, self._work()
        done = session.inherited[session.task]
        if (session.context_tokens or 0) >= self.world.window:
            self._end_turn(Outcome.CONTEXT_FULL)
        elif self.account and self.account.window(self.world.instant().utc).used_pct >= 100:
            self._refused_for_quota()
        elif self.logins_to_fail:
            self.logins_to_fail -= 1
            self._end_turn(Outcome.LOGIN, "logged out")
        elif work.mishaps.get(done + 1):
            self._fail(work.mishaps[done + 1].pop(0))
        elif done >= work.steps:
            self.request(0)
            messages = work.final_messages
            self.world.last_words[session.task] = said = messages.pop(0) if len(messages) > 1 else messages[0]
            self._end_turn(Outcome.ANSWERED, said)
        elif (hook_policy := self._current_hook_policy()) and hook_policy.tools is not Tools.FREE:
            self._denied(hook_policy)
        elif self.undecided(done + 1):
            self.ask(done + 1)
        else:
            if session.context_tokens is None:
                self.request(0)
            self._take_offer()
            self._later(work.seconds_per_step, self._finish_step)

    def _finish_step(self):
        task = self.session.task
        self.session.words |= self.from_hooks
        self.session.inherited[task] += 1
        self.world.steps.setdefault(task, []).append(self.session.inherited[task])
        if self.account:
            self.account.charge(self.world.instant().utc)
        self.request(self._work().tokens_per_step)
        self._later(0.01, self._step)

    def _react_to_denial(self, hook_policy):
        stubborn = self._work().manner == "stubborn"
        if hook_policy.request and not stubborn:
            self._hand_over(hook_policy.request.path, mending=False)
        else:
            self._later(
                1, partial(self._hear_time_up, stubborn) if hook_policy.tools is Tools.TIME_UP else self._step
            )

    def _hear_time_up(self, stubborn):
        self.request(0)
        if stubborn:
            self._later(0.01, self._step)
        else:
            self._end_turn(Outcome.ANSWERED, "Stopping here.")

    def _hand_over(self, path, *, mending):
        if self._work().manner != "silent":
            super()._hand_over(path, mending=mending)

    def _write_handover(self, path, *, mending):
        manner = self._work().manner
        self.request(0)
        if manner in ("writes", "incomplete"):
            self.world.written[path] = manner == "writes" or mending
        self._end_turn(Outcome.ANSWERED, "Result: done")

    def _fail(self, mishap):
        if mishap == "crash":
            self.activity = Activity.EXITED
        elif mishap == "dialog":
            self.show_dialog(self._step)
        elif mishap == "logged_out":
            self.logins_to_fail = 5
            self._later(0, self._step)
        elif mishap == "stops_at_limit":
            self.request(0)
            self.usage_windows = (UsageWindow("five_hour", 100, self.world.instant().utc + 600),)
            self.world.last_words[self.session.task] = "Result: blocked"
            self._end_turn(Outcome.ANSWERED, "Result: blocked")
        elif mishap.endswith("loop"):
            if mishap == "lasting_loop":  # The next session falls into it too.
                self._work().mishaps[self.session.inherited[self.session.task] + 1].insert(0, "deaf_loop")
            self._repeat(deaf=mishap != "loop")
        elif mishap == "wedged":
            self.refusal = Turn(Outcome.USAGE_LIMIT, mishap)
        elif mishap in ("background", "server"):
            self._wait_for_background(ends=mishap == "background")
        elif mishap != "stall":
            self._end_turn(FAILED_TURNS[mishap], mishap)

    def _wait_for_background(self, *, ends):
        """End the turn with no Result line. The command's end wakes the agent, as it does Claude Code."""
        command, since = f"command {self.world.unique()}", self.world.now
        self.background, self.background_is_new, self.waiting_since = (command,), True, since
        self._end_turn(Outcome.ANSWERED, "I will wait for it.")

        def wake():
            if self.background != (command,):
                return
            if self.waiting_since == since and self.activity is Activity.IDLE and not self.box:
                self.activity, self.session.turn, self.woke_itself = Activity.BUSY, None, True
                self._later(0, self._step)
            self.background, self.waiting_since = (), None

        if ends:
            self._later(100, wake)
