"""What each terminal's hooks should answer."""

from vnxd.core import children
from vnxd.core.dispatch import loops, words
from vnxd.core.lifecycle import Phase
from vnxd.core.model.hook_policy import ContextNote, HookPolicy, Tools
from vnxd.core.model.readings import Reading
from vnxd.core.model.state import State
from vnxd.core.model.terminal import Purpose, Session, Terminal
from vnxd.core.rotation import handover
from vnxd.core.rotation.signals import context

_DIGEST = "digest"


def changed_policy(state: State, terminal: Terminal, now: float) -> HookPolicy | None:
    """Return the policy that the terminal's hooks should follow now, unless they have it already."""
    session, rotation, reading = terminal.session, terminal.rotation, state.reading(terminal)
    if not session or not reading or not terminal.ready:
        return None
    tools, request, dispatch = Tools.FREE, None, state.dispatch(terminal)
    if rotation and rotation.phase is Phase.ASKING:
        tools, request = Tools.HANDOVER_ONLY, handover.request(state, terminal, rotation)
    elif rotation and (rotation.replacing or rotation.cut_short or dispatch):
        tools = Tools.NONE
    elif _out_of_budget(state, terminal, reading, now):
        tools = Tools.TIME_UP
    wanted = HookPolicy(
        terminal=terminal.name,
        launch=terminal.launch,
        session_id=session.id,
        # Where vnxd cannot measure the context, the CLI's compaction is the only protection left.
        veto_compaction=state.rotates(terminal)
        and context.gauge(state, terminal).window is not None
        and not reading.blind
        and session.band != "unknown",
        tools=tools,
        request=request,
        told=bool(request and (reading.told == request.rotation_id or terminal.prompted(Purpose.HANDOVER))),
        offer=words.for_hooks(state, terminal) if tools is Tools.FREE else None,
        gate=None if rotation else handover.gate_request(state, terminal),
        notes=() if rotation or terminal.rotation_requested else _notes(state, terminal, session, reading),
    )
    live = state.live(terminal)
    if wanted == live.hook_policy:
        return None
    live.hook_policy = wanted
    return wanted


def _out_of_budget(state: State, terminal: Terminal, reading: Reading, now: float) -> bool:
    """Return whether a child, or an unattended turn of the night shift, has spent what it may."""
    if terminal.prompted(Purpose.NIGHT_SHIFT):
        return bool(state.fleet.over_budget) and not reading.attended_at_utc
    child = children.rules_for(dispatch := state.dispatch(terminal))
    return bool(dispatch and child and child.out_of_budget(state, dispatch, now))


def _notes(state: State, terminal: Terminal, session: Session, reading: Reading) -> tuple[ContextNote, ...]:
    """List what the session has yet to be told. A compaction may drop a note, so keys count compactions."""
    notes, era = [], session.compactions
    if state.policy_of(terminal).leads_fleet:
        if workers := tuple(name for name in state.policy.permanent if name != terminal.name):
            notes.append(ContextNote(key=f"briefing{era}", topic="briefing", terminals=workers))
        if state.policy.has_rules and not session.has_rules and not terminal.prompt:
            notes.append(ContextNote(key=f"rules{era}", topic="rules"))
        told = [int(key.removeprefix(_DIGEST)) for key in reading.heard if key.startswith(_DIGEST)]
        since = max([session.seq, *told])
        if news := tuple(
            each for each in state.fleet.news if each.seq > since and each.terminal != terminal.name
        ):
            notes.append(ContextNote(key=f"{_DIGEST}{news[-1].seq}", topic="digest", news=news))
    notes += loops.notes(state, terminal)
    if session.nudge:
        notes.append(
            ContextNote(key=f"{session.nudge}{era}", topic=session.nudge, detail=session.nudge_detail)
        )
    return tuple(note for note in notes if note.key not in reading.heard)
