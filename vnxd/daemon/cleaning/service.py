"""Cleaning inside the running daemon: in a thread, which stops the loop only for each removal."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

import anyio
import structlog
from anyio import from_thread

from vnxd.core import inputs
from vnxd.daemon.cleaning import records
from vnxd.daemon.cleaning.candidate import InUse, in_use
from vnxd.daemon.cleaning.cleaner import Cleaner
from vnxd.daemon.loop import Loop
from vnxd.host.paths import Home
from vnxd.host.replies import Cleaned, Outcome

T = TypeVar("T")
log = structlog.get_logger()
POLL_SECONDS = 60
SCHEDULED_SECONDS = 6 * 3600


class Cleaning:
    def __init__(self, home: Home, loop: Loop, keep_seconds: Callable[[], float]) -> None:
        self._home, self._loop, self._keep_seconds = home, loop, keep_seconds
        self._one_at_a_time = anyio.Lock()
        self._in_use: tuple[int, InUse] = (-1, {})

    async def clean(self, *, scheduled: bool = False) -> Outcome:
        cleaner = Cleaner(self._home, self._at_standstill, self._keep_seconds(), scheduled=scheduled)
        try:
            async with self._one_at_a_time:
                return Cleaned(items=await anyio.to_thread.run_sync(cleaner.run, abandon_on_cancel=True))
        except Exception as error:  # Whatever lies in an old worktree must not stop the daemon.
            return Outcome(f"cannot clean all of {self._home.path}: {error}")

    async def keep_bounded(self) -> None:
        """While `storage.keep` is set, remove what is older, at the start and then four times a day."""
        while True:
            if self._keep_seconds():
                if refusal := (await self.clean(scheduled=True)).refusal:
                    log.warning(refusal)
                with contextlib.suppress(OSError):
                    await anyio.to_thread.run_sync(records.trim_logs, self._home)
            await anyio.sleep(SCHEDULED_SECONDS if self._keep_seconds() else POLL_SECONDS)

    def _at_standstill(self, act: Callable[[InUse], T]) -> T:
        """Run `act` from the cleaner's thread, while the daemon records nothing."""
        outcome: list[T] = []

        def between_steps(_: object) -> inputs.Tick:
            fleet = self._loop.state.fleet
            if self._in_use[0] != fleet.seq:
                self._in_use = fleet.seq, in_use(fleet)
            outcome.append(act(self._in_use[1]))
            return inputs.Tick()

        from_thread.check_cancelled()
        from_thread.run(self._loop.consult, between_steps)
        return outcome[0]
