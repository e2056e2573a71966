"""What each terminal's hooks should answer."""

from vnxd.core.effects import ContextNote, HookPolicy, Tools
from vnxd.core.forks import budget
from vnxd.core.lifecycle import Phase, Process
from vnxd.core.model.fleet import Purpose, Session, Terminal
from vnxd.core.model.readings import Reading
from vnxd.core.model.state import State
from vnxd.core.model.values import ORCHESTRATOR
from vnxd.core.rotation import handover
from vnxd.core.rotation.signals import context

_DIGEST = "digest"


def changed(state: State, terminal: Terminal, now: float) -> HookPolicy | None:
    """The guard that the terminal should have now, if it does not have it yet."""
    session, rotation, reading = terminal.session, terminal.rotation, state.reading(terminal)
    if not session or not reading or terminal.process is not Process.READY:
        return None
    tools, request = Tools.FREE, None
    if rotation and rotation.phase is Phase.ASKING:
        tools, request = Tools.HANDOVER_ONLY, handover.request(state, terminal, rotation)
    elif rotation and (rotation.replacing or rotation.cut_short or terminal.dispatch_id):
        tools = Tools.NONE
    elif terminal.parent_id and budget.time_up(state, state.dispatch(terminal), now):
        tools = Tools.TIME_UP
    wanted = HookPolicy(
        terminal=terminal.name,
        launch=terminal.launch,
        session_id=session.id,
        # Where vnxd cannot measure the context, the CLI's compaction is the only protection left.
        veto_compaction=state.policy.of(terminal.name).rotation.mode == "auto"
        and context.gauge(state, terminal).window is not None
        and not reading.blind
        and session.band != "unknown",
        tools=tools,
        request=request,
        told=bool(request and (reading.told == request.rotation_id or terminal.prompted(Purpose.HANDOVER))),
        gate=None if rotation else handover.gate_request(state, terminal),
        notes=() if rotation or terminal.rotation_requested else _asides(state, terminal, session, reading),
    )
    live = state.live(terminal)
    if wanted == live.guard:
        return None
    live.guard = wanted
    return wanted


def _asides(state: State, terminal: Terminal, session: Session, reading: Reading) -> tuple[ContextNote, ...]:
    """A compaction may drop what was said, so each key but a digest's counts the compactions."""
    asides, era = [], session.compactions
    if terminal.name == ORCHESTRATOR:
        workers = tuple(name for name in state.policy.permanent if name != ORCHESTRATOR)
        if workers:
            asides.append(ContextNote(key=f"briefing{era}", topic="briefing", terminals=workers))
        if state.policy.has_rules and not session.has_rules and not terminal.prompt:
            asides.append(ContextNote(key=f"rules{era}", topic="rules"))
        told = [int(key.removeprefix(_DIGEST)) for key in reading.heard if key.startswith(_DIGEST)]
        since = max([session.seq, *told])
        if news := tuple(
            each for each in state.fleet.news if each.seq > since and each.terminal != terminal.name
        ):
            asides.append(ContextNote(key=f"{_DIGEST}{news[-1].seq}", topic="digest", news=news))
    if session.nudge:
        asides.append(
            ContextNote(key=f"{session.nudge}{era}", topic=session.nudge, detail=session.nudge_detail)
        )
    return tuple(aside for aside in asides if aside.key not in reading.heard)
