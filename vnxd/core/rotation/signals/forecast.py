"""How much context a dispatch will take, going by others of its type."""

from vnxd.core.model.dispatch import Dispatch
from vnxd.core.model.need import Need
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Terminal


def tokens(state: State, dispatch: Dispatch, quantile: float) -> int | None:
    samples = sorted(state.fleet.growth_tokens.get(dispatch.spec.type or "", ()))
    return samples[min(len(samples) - 1, int(len(samples) * quantile))] if samples else None


def need(state: State, terminal: Terminal, now: float) -> Need | None:
    return state.live(terminal).forecast_need
