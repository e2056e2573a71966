"""Wiring: one task tree, from the lock to the last receipt."""

import os
import secrets
import signal
from collections.abc import AsyncIterator
from pathlib import Path

import anyio
import structlog

from vnxd import __version__, agents, cluster, settings
from vnxd.core import inputs
from vnxd.core.errors import VnxdError, first_error
from vnxd.core.model.actor import UNKNOWN, Actor
from vnxd.core.model.policy import Policy
from vnxd.core.model.state import State
from vnxd.daemon import (
    alerts,
    control,
    conversations,
    death_alert,
    file_watch,
    indexing,
    launcher,
    logs,
    membership,
    memory,
    workspace_mode,
)
from vnxd.daemon.cleaning.service import Cleaning
from vnxd.daemon.clock import Clock, EventLoop
from vnxd.daemon.executor import Executor
from vnxd.daemon.loop import Loop
from vnxd.daemon.notify import Notifier
from vnxd.daemon.queue_reader import QueueReader
from vnxd.daemon.start_progress import StartProgress
from vnxd.host import environment, lock, paths, starting, tmux
from vnxd.host.paths import Home
from vnxd.ledger.store import Ledger

log = structlog.get_logger()
STOP_SECONDS = 5.0


def preflight(home: Home, config: Path | None) -> settings.Settings:
    """Load the settings, and raise unless a fleet can run on them."""
    loaded = settings.load(home.config(config))
    tmux.version()
    launcher.check(home, loaded)
    workspace_mode.choose(home, loaded)
    alerts.check(loaded.alerts)
    membership.check(home, loaded)
    return loaded


def _policy(home: Home, loaded: settings.Settings) -> Policy:
    mode = workspace_mode.choose(home, loaded)
    log.info(f"workspace: {mode.code}; {mode.detail}")
    if warning := workspace_mode.warning(home, loaded):
        log.warning(warning.detail)
    return loaded.policy(home.handovers, worktrees=mode.code == "worktree")


def run(home: Home, config: Path | None, *, external_tmux: bool = False) -> None:
    memory.share_one_heap()
    logs.configure()
    notifier = Notifier()
    environment.cleanse(agents.session_variables())
    with death_alert.DeathAlert(home) as last_word:
        if external_tmux:  # Under systemd nobody is there to read why a start is refused.
            last_word.arm(settings.load(home.config(config)))
        _run(home, config, Daemon(home, config, notifier, last_word), notifier, external_tmux)


def _run(home: Home, config: Path | None, daemon: "Daemon", notifier: Notifier, external_tmux: bool) -> None:
    clock, loaded = Clock(), preflight(home, config)
    home.create()
    paths.register(home)
    memory.keep_collections_short()
    with lock.exclusive(home):
        ledger = Ledger(
            home.ledger,
            clock.now().utc,
            host=cluster.host_name(loaded.cluster) if loaded.cluster.url else None,
            progress=StartProgress(home, notifier).advance,
        )
        try:
            server = tmux.Tmux(home, external=external_tmux)
            state = State(fleet=ledger.fleet, policy=_policy(home, loaded))  # Slow with a long queue.
            options = {"loop_factory": EventLoop}
            anyio.run(daemon.run, loaded, ledger, state, clock, server, backend_options=options)
            ledger.snapshot()
        except ExceptionGroup as errors:  # Before Python 3.11.4, `except*` wraps what it raises in a group.
            if errors.split(VnxdError)[1]:
                raise
            raise first_error(errors) from None
        finally:
            ledger.close()


class Daemon:
    def __init__(
        self, home: Home, config: Path | None, notifier: Notifier, last_word: death_alert.DeathAlert
    ) -> None:
        self._last_word = last_word
        self._home = home
        self._config = config
        self._notifier = notifier

    async def run(
        self, loaded: settings.Settings, ledger: Ledger, state: State, clock: Clock, server: tmux.Tmux
    ) -> None:
        home, finished = self._home, anyio.Event()
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            async with anyio.create_task_group() as sending, anyio.create_task_group() as tasks:
                loop = self._loop = Loop(home, ledger, state, clock, self._notifier, tasks)
                executor = self._executor = Executor(home, loaded, loop, server, tasks)
                fleet = self._membership = membership.Membership(home, loop, tasks)
                queue_reader = self._queue_reader = QueueReader(home, loaded, loop, fleet)
                cleaning = Cleaning(home, loop, lambda: executor.settings.storage.keep)
                loop.changed, loop.cluster = fleet.ring, fleet.summary
                loop.perform, loop.marked = executor.perform, executor.marked
                sender = alerts.Alerts(home, lambda: executor.settings, sending)
                loop.alert = sender.post
                follows_death = state.fleet.seq > 0 and not state.fleet.stopped_cleanly
                try:
                    tasks.start_soon(self._handle_signals, signals)
                    executor.adopt()
                    await loop.submit(inputs.Started(os.getpid(), __version__, secrets.randbits(64)))
                    fleet.configure(loaded)
                    await tasks.start(
                        control.serve,
                        home,
                        loop,
                        self._reload,
                        fleet,
                        executor.agent_pids,
                        executor.secrets,
                        cleaning,
                    )
                    starting.clear(home)
                    tasks.start_soon(
                        file_watch.watch, home, finished, queue_reader.wakeup.ring, self._hook_fired
                    )
                    for task in (
                        executor.poll_panes,
                        queue_reader.run,
                        loop.keep_time,
                        cleaning.keep_bounded,
                    ):
                        tasks.start_soon(task)
                    tasks.start_soon(conversations.keep, home, executor.secrets)
                    tasks.start_soon(indexing.keep_level, home.ledger, state.fleet)
                    tasks.start_soon(death_alert.announce_return, home, sender, follows_death)
                    self._last_word.arm(loaded)
                    self._notifier.send("READY=1", f"STATUS=Supervising {', '.join(loaded.names)}")
                    log.info(f"vnxd is running; drop dispatch files into {home.root / '.vnxd' / 'queue'}")
                    await loop.stopped.wait()
                    await loop.save_status()
                finally:
                    finished.set()
                    self._notifier.send("STOPPING=1")
                    ended = bool(state.stopped and state.stopping and state.stopping.end_terminals)
                    with anyio.move_on_after(STOP_SECONDS, shield=True):
                        await executor.close(remove_panes=ended)
                sending.start_soon(sender.close)
                tasks.cancel_scope.cancel()
        log.info("stopped" if ended else "stopped; the agents keep running")

    def _hook_fired(self, terminal: str) -> None:
        if process := self._executor.processes.get(terminal):
            process.ring()

    async def _handle_signals(self, signals: AsyncIterator[signal.Signals]) -> None:
        async with anyio.create_task_group() as handlers:
            async for received in signals:
                handlers.start_soon(self._reload if received is signal.SIGHUP else self._stop)

    async def _stop(self) -> None:
        """Stop in order, however long the loop is busy. Give up only if the ledger cannot be written."""
        async with anyio.create_task_group() as watch:
            watch.start_soon(self._give_up_if_unwritable)
            await self._loop.submit(inputs.Stopping("signal"))
            watch.cancel_scope.cancel()

    async def _give_up_if_unwritable(self) -> None:
        while True:
            await anyio.sleep(STOP_SECONDS)
            if self._loop.write_error:
                raise VnxdError("stopped without a last receipt, as the ledger cannot be written")

    async def _reload(self, actor: Actor = UNKNOWN) -> str | None:
        """Load the settings again, and return why not if that failed."""
        try:
            loaded = await anyio.to_thread.run_sync(preflight, self._home, self._config)
            policy = await anyio.to_thread.run_sync(_policy, self._home, loaded)
        except VnxdError as error:
            log.error(refusal := f"keeping the old settings: {error}")
            return refusal
        self._executor.settings = self._queue_reader.settings = loaded
        await self._loop.submit(inputs.Reloaded(policy, actor))
        self._membership.configure(loaded)
        self._last_word.arm(loaded)
        log.info("reloaded the settings; [agent] changes apply to each terminal's next process")
        return None
