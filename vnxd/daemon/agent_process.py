"""The daemon's hold on one agent process: it takes the readings, and it can end the process."""

import contextlib
import os
import time
from collections.abc import Awaitable, Callable

import anyio
import psutil
import structlog
from msgspec.structs import replace

from vnxd.agents.base import Agent, LaunchSpec
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.core.errors import VnxdError
from vnxd.core.inputs import Observed
from vnxd.core.model.readings import Activity, Outcome, Reading, Turn
from vnxd.core.model.requests import Settlement
from vnxd.core.reasons import Cause, Reason
from vnxd.daemon import launcher, logs, rot
from vnxd.daemon.loop_monitor import LoopMonitor
from vnxd.daemon.screen_monitor import ScreenMonitor, excerpt
from vnxd.host import masking, own_tmux, processes, text
from vnxd.host.bell import Bell
from vnxd.host.masking import Secrets
from vnxd.host.tmux import Pane, Tmux, TmuxError

log = structlog.get_logger()

# Hooks wake the watch. These cover what no hook announces: the transcript, the registry and a death.
EAGER_SECONDS = 0.02
BUSY_SECONDS = 0.2
WAITING_SECONDS = 1.0
IDLE_SECONDS = 3.0
AFTER_HOOK_SECONDS = 0.3
REMEMBERED_PARAGRAPHS = 200
LAST_COST_SECONDS = 2.0


class AgentProcess:
    def __init__(
        self,
        spec: LaunchSpec,
        launch: int,
        agent: Agent,
        tmux: Tmux,
        known: tuple[str, str | None] | None,
        report: Callable[[Observed], Awaitable[object]],
        secrets: Secrets | None = None,
        validating: Callable[[Reading], bool] = lambda reading: False,
    ) -> None:
        """Follow one launch.

        `validating` tells whether a turn answers a validation, which is judged and never shown.
        """
        self.spec = spec
        self.launch = launch
        self.agent = agent
        self.tmux = tmux
        self.launch_dir = LaunchDirectory(spec.home.launch(spec.terminal, launch))
        self.now = self.launch_dir.timeline.now
        self.watcher = agent.watcher(self.launch_dir, launch, known, spec.prices)
        self.watcher.launched_model = spec.settings.model
        self.watcher.needs_prices = spec.has_dollar_budget
        self.watcher.requests.workspace = os.path.realpath(spec.directory)
        self.screen_monitor = ScreenMonitor(tmux, agent, self.is_returned, self.scrub)
        self.loop_monitor = LoopMonitor(agent, spec.directory, self.scrub)
        self.pane: Pane | None = None
        self.reading: Reading | None = None
        self.located = anyio.Event()
        """Set once it is known whether the agent has a pane."""
        self.typing = anyio.Lock()
        self.closed = anyio.Event()
        self.preparing = anyio.CancelScope()
        """Around the set-up of its worktree, which may take minutes."""
        self.exit: Reason | None = None
        self.marked: dict[str, str] = {}
        """The latest paragraphs that held a secret: for each as it was reported, its marked form."""

        self._refused_ref: int | None = None
        self._stopped_ref: int | None = None
        self._secrets = secrets or Secrets([spec.settings.env])
        self._validating = validating
        self._report = report
        self._rot = rot.RotMonitor(agent)
        self._os_process: psutil.Process | None = None
        self._wakeup = Bell()
        self._rung_at = 0.0
        self._missed_events = False
        self._looking = anyio.Lock()

    def ring(self) -> None:
        self._rung_at = time.monotonic()
        self._wakeup.ring()

    def locate(self, pane: Pane | None) -> None:
        """Note the terminal's pane as tmux last listed it. A pane of another launch counts as none."""
        pane = pane if pane and pane.launch == self.launch else None
        if pane and not pane.dead and not self.located.is_set():
            self._os_process = processes.find(pane.pid)
        if pane != self.pane:
            self.pane = pane
            self.screen_monitor.forget()
            self._wakeup.ring()
        self.located.set()
        if pane and not self.closed.is_set():
            # If a cleaner of /tmp took this directory, the agent's `tmux` would reach the user's server.
            with contextlib.suppress(OSError, VnxdError):
                own_tmux.create(launcher.marker(self.spec.home, self.spec.terminal, self.launch))

    async def watch(self) -> None:
        await self.located.wait()
        async with anyio.create_task_group() as beside:
            beside.start_soon(self._rot.run)
            while not (self.reading and self.reading.activity is Activity.EXITED):
                await self.look()
                await self._wakeup.wait(self._interval())
            beside.cancel_scope.cancel()

    @property
    def _just_woken(self) -> bool:
        return time.monotonic() - self._rung_at < AFTER_HOOK_SECONDS

    @property
    def at_rest(self) -> bool:
        """Idle, with nothing in its box and nobody attached."""
        idle = self.reading and self.reading.activity is Activity.IDLE and not self.reading.obstacle
        return bool(idle and self.pane and not self.pane.attended_at_utc)

    def _interval(self) -> float:
        if self.watcher.expects_change or self._just_woken:
            return EAGER_SECONDS
        resting = self.reading and self.reading.activity in (Activity.IDLE, Activity.DIALOG)
        if not resting or self.screen_monitor.expects_change:
            return BUSY_SECONDS
        if not self.at_rest:
            return WAITING_SECONDS
        return IDLE_SECONDS - time.monotonic() % IDLE_SECONDS  # One wake-up then serves every agent.

    async def look(self, *, at_screen: bool = False) -> None:
        """Take a reading, and report it if it has changed."""
        try:
            await self._look(at_screen)
        except Exception:
            self._missed_events = True  # An acknowledgement may be among them.
            raise

    async def _look(self, at_screen: bool) -> None:
        async with self._looking:
            exited = not (self.pane and self._os_process and processes.alive(self._os_process))
            if (
                self.pane
                and not exited
                and (at_screen or self.watcher.capture_due(self.now(), just_woken=self._just_woken))
            ):
                with contextlib.suppress(TmuxError):
                    self.watcher.capture(self.now(), *await self.tmux.glance(self.pane.id))
            if self.pane and self.pane.attended_at_utc:
                self.watcher.requests.open_held_dialogs()
            if self.reading:
                readings = self.watcher.poll(self.now(), exited=exited)
            else:  # There may be hours of transcript to catch up on.
                readings = await anyio.to_thread.run_sync(
                    lambda: self.watcher.poll(self.now(), exited=exited)
                )
            for reading in readings:
                self._refused_ref = reading.refused_prompt.ref if reading.refused_prompt else None
                stopped = reading.turn and reading.turn.outcome in (Outcome.INTERRUPTED, Outcome.UNKNOWN)
                self._stopped_ref = max(reading.acknowledged, default=None) if stopped else None
                reading = self._rot.complete(self._scrubbed(await self._completed(reading)))
                reading = await self.loop_monitor.complete(reading)
                reading = replace(reading, blind=reading.blind or self._missed_events)
                if reading != self.reading:
                    self.reading = reading
                    await self._report(Observed(self.spec.terminal, reading))

    def is_returned(self, draft: str) -> bool:
        """Return whether this draft is vnxd's own prompt, which the CLI has put back into its box.

        Claude Code does so when a hook refuses it, and when Esc comes before the model's first word.
        """
        ref = self._refused_ref or self._stopped_ref
        pasted = ref and self.launch_dir.pasted(ref)
        return bool(pasted and self.agent.shows(draft, *pasted))

    async def _blame_cli(self, reason: Reason) -> Reason:
        """Return why a launch came to nothing: the CLI itself, if that does not even give its version."""
        try:
            if reason.code in (Cause.LAUNCH_FAILED, Cause.AGENT_EXITED) and not self.closed.is_set():
                await anyio.to_thread.run_sync(self.agent.version, self.spec, abandon_on_cancel=True)
        except VnxdError as error:
            return Reason(Cause.CLI_UNAVAILABLE, str(error))
        return reason

    async def _completed(self, reading: Reading) -> Reading:
        if reading.activity is Activity.EXITED:
            self.exit = self.exit or await self._exit_reason()
            if not reading.acknowledged:
                self.exit = await self._blame_cli(self.exit)
            return replace(reading, exit=self.exit)
        if self.spec.headless:  # It refuses by itself what it would have asked a person.
            return (
                replace(reading, activity=Activity.BUSY) if reading.activity is Activity.DIALOG else reading
            )
        try:
            if self.pane and not (self.typing.locked() and reading.activity is Activity.IDLE):
                return await self.screen_monitor.complete(reading, self.pane)
        except TmuxError as error:
            log.warning("cannot see a pane", terminal=self.spec.terminal, error=str(error))
        if reading.activity is Activity.DIALOG:
            return replace(reading, obstacle=Reason(Cause.DIALOG, "its screen cannot be read"))
        if reading.activity is Activity.IDLE and self.reading and self.reading.activity is Activity.IDLE:
            # The box may hold vnxd's own paste just now, so what was last seen of it stands.
            return replace(
                reading, obstacle=self.reading.obstacle, attended_at_utc=self.reading.attended_at_utc
            )
        return reading

    async def _exit_reason(self) -> Reason:
        with contextlib.suppress(TmuxError):
            if self.pane:
                screen = await self.tmux.capture(self.pane.id, history_lines=50)
                return Reason(Cause.AGENT_EXITED, excerpt(self.scrub(screen)) or "the agent exited")
        return Reason(Cause.TERMINAL_LOST, "its tmux session is gone")

    def scrub(self, words: str) -> str:
        return self._secrets.mask(words)

    def _masked(self, message: str) -> str:
        """Hide a message's secrets, and remember where they stood, for the agents that are given it."""
        marked = self._secrets.mark(message)
        held = {shown: each for each in marked.split("\n\n") if (shown := masking.shown(each)) != each}
        if held:
            self.marked = dict(list(self.marked.items())[-REMEMBERED_PARAGRAPHS:]) | held
        return masking.shown(marked)

    def scrub_settlement(self, settlement: Settlement) -> Settlement:
        return replace(settlement, words=self.scrub(settlement.words))

    def _scrubbed(self, reading: Reading) -> Reading:
        def reason(given: Reason | None) -> Reason | None:
            return given and Reason(given.code, self.scrub(given.detail))

        def turn(given: Turn | None) -> Turn | None:
            if not given or (given.outcome is Outcome.ANSWERED and self._validating(reading)):
                return given
            earlier = tuple(replace(each, text=self._masked(each.text)) for each in given.earlier)
            return replace(given, message=self._masked(given.message), earlier=earlier)

        refused = reading.refused_prompt
        return replace(
            reading,
            turn=turn(reading.turn),
            typed=tuple(replace(each, text=self._masked(each.text)) for each in reading.typed),
            sent_back=turn(reading.sent_back),
            refused_prompt=refused
            and replace(refused, reason=text.one_line(self.scrub(refused.reason), 500)),
            refusal=turn(reading.refusal),
            obstacle=reason(reading.obstacle),
            exit=reason(reading.exit),
            requests=tuple(
                replace(each, text=self.scrub(each.text), options=tuple(map(self.scrub, each.options)))
                for each in reading.requests
            ),
            settled=tuple(map(self.scrub_settlement, reading.settled)),
            refused_calls=tuple(
                replace(each, text=self.scrub(each.text), reason=self.scrub(each.reason))
                for each in reading.refused_calls
            ),
            background=tuple(text.one_line(self.scrub(each), 200) for each in reading.background),
            timers=tuple(text.one_line(self.scrub(each), 200) for each in reading.timers),
        )

    async def end_detached(self) -> None:
        """End what the agent has detached in its worktree, as with `nohup`, so that it writes no more."""
        if self._os_process and self.pane:
            marker = launcher.marker(self.spec.home, self.spec.terminal, self.launch)
            worktree = self.spec.home.worktree(self.spec.terminal)
            await anyio.to_thread.run_sync(processes.end_detached, marker, self._os_process, worktree)

    async def take_last_cost(self) -> None:
        """Wait for the CLI's own figure for the turn that has just ended, before its session is given up."""
        with anyio.move_on_after(LAST_COST_SECONDS):
            while self.watcher.cost_due and self.reading and not self.exit:  # noqa: ASYNC110 (`watch` looks)
                await anyio.sleep(EAGER_SECONDS)

    async def end(self) -> None:
        """End the process and all that it started, and report the last reading."""
        self.closed.set()
        self.preparing.cancel()
        await self.located.wait()
        await self.take_last_cost()
        async with self.typing:
            marker = launcher.marker(self.spec.home, self.spec.terminal, self.launch)
            server = self.pane.server_pid if self.pane else None
            await anyio.to_thread.run_sync(processes.end, marker, self._os_process, server)
            own_tmux.remove(marker)
        if self._os_process and processes.alive(self._os_process):
            raise OSError(f"process {self._os_process.pid} survived SIGKILL")
        try:
            await self.look()
        except Exception as error:  # The terminal cannot leave `ending` without a last reading.
            self.exit = Reason(
                Cause.SUPERVISION_FAILED,
                logs.exception(self.spec.terminal, "take a last reading", error, self._secrets),
            )
            last = self.reading or Reading(launch=self.launch, activity=Activity.EXITED)
            self.reading = replace(last, activity=Activity.EXITED, exit=self.exit, blind=True)
            await self._report(Observed(self.spec.terminal, self.reading))
