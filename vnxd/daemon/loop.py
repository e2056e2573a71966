"""The one place that owns the state: step, record, and only then act."""

import contextlib
import math
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

import anyio
import msgspec
import structlog
from anyio.abc import TaskGroup

from vnxd import __version__
from vnxd.core import inputs
from vnxd.core import status as core_status
from vnxd.core.alerts import Alert, AlertTracker
from vnxd.core.decision import Decision
from vnxd.core.effects import Effect
from vnxd.core.errors import VnxdError
from vnxd.core.model.state import State
from vnxd.core.model.status import ClusterStatus, DaemonStatus, Status, TerminalStatus
from vnxd.core.receipts import InstructionAdded
from vnxd.core.step import step
from vnxd.daemon import logs
from vnxd.daemon.clock import Clock
from vnxd.daemon.notify import Notifier
from vnxd.host import files, forked, masking
from vnxd.host.bell import Bell
from vnxd.host.paths import Home
from vnxd.ledger.archive import Archive
from vnxd.ledger.store import Ledger
from vnxd.queue import revisions

log = structlog.get_logger()
TICK_SECONDS = 1.0
RESTING_TICK_SECONDS = 5.0
"""With no dispatch open and no news. The core's own deadlines are kept all the same."""
STATUS_SHARE = 0.02
"""The most of its time that the daemon spends saving its status, which is slow with a long queue."""


class Loop:
    def __init__(
        self, home: Home, ledger: Ledger, state: State, clock: Clock, notifier: Notifier, tasks: TaskGroup
    ) -> None:
        self._tasks = tasks
        self.state = state
        self.perform: Callable[[Effect], None] = lambda effect: None
        self.alert: Callable[[Iterable[Alert]], None] = lambda alerts: None
        self.changed: Callable[[], None] = lambda: None
        self.cluster: Callable[[], ClusterStatus | None] = lambda: None
        self.marked: Callable[[str], str] = lambda message: message
        """Gives an agent's message with the marks that say where its secrets stood."""
        self.now = clock.now
        self._alert_tracker = AlertTracker()
        self.stopped = anyio.Event()
        self._home = home
        self._ledger = ledger
        self._notifier = notifier
        self._turn = anyio.Lock()
        self._one_copy = anyio.Lock()
        self._awaited: dict[Callable[[], bytes], list[bytes]] = {}
        self._pid = os.getpid()
        self._timer = Bell()
        self._wake_at: float | None = None
        self._resting = False
        self._status_stale = True
        self._status_due_at = 0.0
        self.write_error: str | None = None

    async def submit(self, event: inputs.Input) -> Decision:
        """Step the core, and return once the receipts are on disk and the effects have been started."""

        async def given() -> inputs.Input:
            return event

        return await self._step_in_own_task(given)

    async def consult(self, make: Callable[[Archive], inputs.Input], *, looks_up: bool = True) -> Decision:
        """Submit an input that depends on what the ledger holds, with nothing recorded in between.

        If it `looks_up` a dispatch, the index is first brought up to date while the loop goes on, since a
        rebuild is slow. Only the receipts written meanwhile are added while the loop waits.
        """
        archive = Archive(self._ledger.path, self.state.fleet)

        def made() -> inputs.Input:
            if looks_up:
                archive.catch_up()
            return make(archive)

        if looks_up:
            await anyio.to_thread.run_sync(archive.catch_up, abandon_on_cancel=True)
        return await self._step_in_own_task(lambda: anyio.to_thread.run_sync(made))

    async def _step_in_own_task(self, make: Callable[[], Awaitable[inputs.Input]]) -> Decision:
        """Run a step in a task that the daemon owns, and wait for it.

        So a caller that is cancelled cannot cut the step off from its record and its effects, and one
        that catches exceptions cannot hide the core's: those stop the daemon.
        """
        outcome: list[Decision | Exception] = []
        done = anyio.Event()

        async def run() -> None:
            async with self._turn:
                try:
                    event = await make()
                except (OSError, VnxdError) as error:
                    outcome.append(error)
                else:
                    outcome.append(await self._step(event))
            done.set()
            if self.state.stopped:  # Only now, so that whoever asked for the stop is woken first.
                self.stopped.set()

        self._tasks.start_soon(run)
        await done.wait()
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    async def recorded(self) -> None:
        """Wait until all that the state showed at the call is on disk."""
        async with self._turn:
            return

    async def _step(self, event: inputs.Input) -> Decision:
        decision = step(self.state, event, self.now())
        if decision.receipts:
            await anyio.to_thread.run_sync(self._ledger.stage, decision.receipts, decision.now.utc)
            await self._record(decision)
        for receipt in decision.receipts:
            logs.announce(receipt)
        if decision.receipts:
            more_to_come = bool((cluster := self.cluster()) and cluster.open)
            self.alert(self._alert_tracker.alerts(decision.receipts, self.state, more_to_come))
        for effect in decision.effects:
            self.perform(effect)
        if decision.receipts or not isinstance(event, inputs.Tick):
            self._status_stale = True
        if decision.receipts or isinstance(event, inputs.Observed):
            self.changed()
        self._wake_at = decision.wake_at
        due_soon = self._wake_at is not None and self._wake_at < decision.now.steady + TICK_SECONDS
        if due_soon or (self._resting and self._status_stale):
            self._timer.ring()
        return decision

    async def _record(self, decision: Decision) -> None:
        """Write a step's receipts, waiting on a full disk.

        Nothing else can happen meanwhile, so nothing goes unrecorded.
        """
        while True:
            try:
                await anyio.to_thread.run_sync(self._write, decision)
            except OSError as error:
                if not self.write_error:
                    log.error("cannot write the ledger; nothing is done until it can be", error=str(error))
                self.write_error = error.strerror or str(error)
                self._notifier.send("WATCHDOG=1")
                await anyio.sleep(TICK_SECONDS)
            else:
                if self.write_error:
                    log.info("the ledger can be written again")
                self.write_error = None
                return

    def _write(self, decision: Decision) -> None:
        for message in decision.messages:
            path = self._home.final_message(message.dispatch_id)
            path.parent.mkdir(parents=True, exist_ok=True)
            masking.write(path, self.marked(message.text) + "\n")
        for dispatch_id, instruction in decision.instructions.items():
            revisions.replace(self._home, dispatch_id, instruction)
        for long in decision.long_texts:
            path = self._home.long_ask(long.ask_id)
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write(path, long.text.encode(errors="backslashreplace"))
        # Later sessions get a typed secret back from its marks, as the ledger has only its name.
        for typed in (each for each in decision.receipts if isinstance(each, InstructionAdded)):
            if typed.typed_number and (marked := self.marked(typed.detail)) != typed.detail:
                directory = self._home.dispatches / (typed.dispatch_id or "")
                directory.mkdir(parents=True, exist_ok=True)
                masking.write(directory / f"typed-{self.state.fleet.seq}-{typed.typed_number}.md", marked)
        self._ledger.flush()

    async def keep_time(self) -> None:
        """Wake the core for its deadlines. The watchdog is fed only by a step that has got through."""
        last_beat = 0.0
        while True:
            now = self.now().steady
            self._resting = not (self._status_stale or self.state.fleet.dispatches)
            pause = RESTING_TICK_SECONDS if self._resting else TICK_SECONDS
            due_at = min(last_beat + pause, self._wake_at or float("inf"))
            if now < due_at:
                await self._timer.wait(due_at - now)
                continue
            await self.submit(inputs.Tick())
            if now >= last_beat + TICK_SECONDS:
                last_beat = now
                await self._beat()

    async def _beat(self) -> None:
        self._notifier.send("WATCHDOG=1")
        async with self._turn:
            if self._ledger.touched():
                await anyio.to_thread.run_sync(self._ledger.check)
        if self._status_stale and time.monotonic() >= self._status_due_at:
            self._status_due_at = math.inf
            self._tasks.start_soon(self.save_status)

    @contextlib.asynccontextmanager
    async def _between_steps(self) -> AsyncIterator[None]:
        """Show nothing that the ledger lacks: wait for a write under way, unless that is stuck."""
        async with contextlib.AsyncExitStack() as stack:
            with anyio.move_on_after(0 if self.write_error else 2 * TICK_SECONDS):
                await stack.enter_async_context(self._turn)
            yield

    async def read(self, work: Callable[[], bytes]) -> bytes:
        """Run `work`, which may look at every dispatch, on the state of one moment.

        With a long queue a forked copy runs it, while the loop goes on. Those who ask for the same
        `work` while they wait for a copy get one answer.
        """
        if not self.state.fleet.is_large:
            async with self._between_steps():
                return work()
        answer = self._awaited.setdefault(work, [])
        async with self._one_copy:
            if not answer:
                self._awaited.pop(work, None)
                async with self._between_steps():
                    result = forked.start(work)
                answer.append(await anyio.to_thread.run_sync(result, abandon_on_cancel=True))
        return answer[0]

    async def terminals(self) -> list[TerminalStatus]:
        async with self._between_steps():
            return core_status.terminals(self.state, self.now())

    def status(self) -> Status:
        """Build the status. Call it through `read`."""
        daemon = DaemonStatus(True, self._pid, __version__, self.write_error)
        fleet = msgspec.structs.asdict(core_status.view(self.state, self.now()))
        return Status(daemon, round(time.time(), 3), self.cluster(), **fleet)

    async def save_status(self) -> None:
        """Save the status, for `vnxd status` to show when the daemon is gone."""

        def save() -> bytes:
            """Write the file, and return the processor time that this took, or nothing if it failed."""
            began = time.thread_time()
            with contextlib.suppress(OSError, ValueError):  # A path that is not UTF-8 cannot be encoded.
                files.write(self._home.last_status, msgspec.json.encode(self.status()), durable=False)
                return b"%f" % (time.thread_time() - began)
            return b""

        self._status_stale, seconds = False, b""
        with contextlib.suppress(OSError):
            seconds = await self.read(save)
        self._status_stale |= not seconds
        self._status_due_at = time.monotonic() + float(seconds or 0) / STATUS_SHARE
