"""Starting one agent, on a tmux server of its own, to see whether it comes up. It is sent no prompt."""

import dataclasses
import shutil
import tempfile
from pathlib import Path

import anyio
from msgspec.structs import replace

from vnxd.agents.base import Agent, LaunchSpec
from vnxd.core.inputs import Observed
from vnxd.core.model.readings import Activity, Reading
from vnxd.daemon import launcher
from vnxd.daemon.agent_process import AgentProcess
from vnxd.host.paths import Home
from vnxd.host.tmux import Tmux

SETTLE_SECONDS = 2.0
"""Some dialogs open only after the input box has been drawn."""


async def run(agent: Agent, spec: LaunchSpec, seconds: float) -> Reading:
    """Launch the agent, and return the reading that shows how it went, or the last one within `seconds`.

    It names a session only if the hooks work.
    """
    last = Reading(launch=1, activity=Activity.STARTING)
    with tempfile.TemporaryDirectory(prefix="vnxd-") as scratch:
        home = Home(Path(scratch).resolve(), spec.home.root)
        home.sockets.mkdir(mode=0o700)
        tmux = Tmux(home)
        scope = anyio.move_on_after(seconds)

        async def hear(observed: Observed) -> None:
            nonlocal last
            last = observed.reading
            if last.activity in (Activity.DIALOG, Activity.EXITED):
                scope.cancel()
            elif last.activity is Activity.IDLE:
                scope.deadline = min(scope.deadline, anyio.current_time() + SETTLE_SECONDS)

        process = AgentProcess(dataclasses.replace(spec, home=home), 1, agent, tmux, None, hear)
        try:
            await tmux.launch(spec.terminal, 1, launcher.prepare(agent, process.spec, process.launch_dir, 1))
            process.locate((await tmux.panes()).get(spec.terminal))
            with scope:
                await process.watch()
            process.screen_monitor.forget()
            await process.look()
            return last if process.watcher.has_hooks else replace(last, session_id=None)
        finally:
            with anyio.CancelScope(shield=True):
                if process.pane:
                    await process.end()
                    await tmux.remove(process.pane)
                shutil.rmtree(home.sockets, ignore_errors=True)
