"""Each tmux session's status bar shows how full its context is."""

from vnxd.core.model.state import State
from vnxd.core.rotation.signals import context
from vnxd.host.tmux import Pane, Tmux

_COLOURS = {"ok": "green", "warn": "yellow", "rotate": "red", "hard": "red", "unknown": "default"}


class StatusBars:
    def __init__(self, tmux: Tmux) -> None:
        self._tmux = tmux
        self._shown: dict[str, tuple[int, str]] = {}

    async def update(self, state: State, panes: dict[str, Pane]) -> None:
        """Write each window's status bar.

        Only vnxd's own figures go there, as tmux would expand an agent's or a dispatch's text.
        """
        for name, pane in panes.items():
            if terminal := state.fleet.terminals.get(name):
                gauge = context.gauge(state, terminal)
                share = "?" if gauge.used_pct is None else f"{int(gauge.used_pct)}%"
                shown = pane.launch, f"#[fg={_COLOURS[gauge.band]}]context {share}#[default]"
                if shown != self._shown.get(name):
                    await self._tmux.label(pane, shown[1])
                    self._shown[name] = shown
