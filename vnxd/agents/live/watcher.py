"""Following one agent process from session to session, by the events in its launch directory."""

import math
import os
from abc import abstractmethod

from msgspec.structs import replace

from vnxd.agents.base import Watcher
from vnxd.agents.live.dialogs import Dialogs
from vnxd.agents.live.launch_directory import ContextNoteGiven, Event, HandoverRequested, LaunchDirectory
from vnxd.agents.live.requests import Requests
from vnxd.agents.live.session import Payload, Session, Teammate
from vnxd.agents.transcripts.calls import CallEnd
from vnxd.agents.transcripts.costs import Prices
from vnxd.core.model.readings import Activity, Outcome, Reading, Turn

_KEEP_TOOL_PAYLOADS = 50
"""A hook may still be matching its payload against a verdict when the daemon reads the journal."""
_CATCH_UP_SECONDS = 3.0
"""How long a CLI is given to write out its log, once a full disk has room again."""


class HookWatcher(Watcher):
    reports_cost = False
    dialogs: Dialogs
    tool_events: tuple[str, ...]
    idle_events: tuple[str, ...] = ()
    """The events that do not show the agent to be making progress."""

    def __init__(
        self, launch_dir: LaunchDirectory, launch: int, known: tuple[str, str | None] | None, prices: Prices
    ) -> None:
        self.requests = Requests(launch_dir, self.dialogs)
        self._prices = prices
        self._launch_dir = launch_dir
        self._launch = launch
        self._known = known
        self._session: Session | None = None
        self._previous: Session | None = None
        self._tools: list[Event] = []
        self._pid: int | None = None
        self._full_at = 0.0
        self._signs = 0
        self._model: str | None = None
        self._window: int | None = None
        self._ready = known is not None

    @abstractmethod
    def _open(self, session_id: str, at: float, resumed: bool) -> Session: ...

    @abstractmethod
    def _takes_input(self, session: Session, activity: Activity, now: float) -> bool:
        """Return whether the process is ready for a paste, which it is not yet at its first hook."""

    def _beside(self, session: Session, payload: Payload) -> bool:
        """Return whether this event is from another session that runs beside this one, and has not replaced
        it.
        """
        return False

    @property
    def expects_change(self) -> bool:
        return self._session is not None and (
            self._session.settling or self.cost_due or not self._ready or self.requests.expects_change
        )

    @property
    def cost_due(self) -> bool:
        session = self._session
        return bool(session and session.cost_due and not session.log.costs.own_price(session.log.model))

    @property
    def has_hooks(self) -> bool:
        return self._signs > 0

    def in_dialog(self) -> bool:
        return self._session is not None and self._session.in_dialog()

    def poll(self, now: float, *, exited: bool = False) -> list[Reading]:
        readings = [reading for entry in self._launch_dir.read() if (reading := self._take(entry))]
        if self._known:
            # Sessions before the one that the ledger knows are accounted for already.
            (known_id, path), self._known = self._known, None
            ids = [reading.session_id for reading in readings] + [self._session and self._session.id]
            readings = readings[ids.index(known_id) :] if known_id in ids else readings
            if not self._session:
                self._session = self._open(known_id, now, resumed=False)
                if path:
                    self._session.locate(path)
        session = self._session
        if not session:
            activity = Activity.EXITED if exited else Activity.STARTING
            return [Reading(launch=self._launch, activity=activity)]
        session.advance()
        activity = Activity.EXITED if exited else session.activity(now)
        if activity is Activity.IDLE and self._end_may_yet_show(session, now):
            activity = Activity.BUSY
        activity = self._follow_requests(session, activity, now)
        self._ready = (
            self._ready or self._launch_dir.inbox.exists() or self._takes_input(session, activity, now)
        )
        if not self._ready and activity in (Activity.IDLE, Activity.BUSY):
            activity = Activity.STARTING
        return [*readings, self._reading(session, activity)]

    def _follow_requests(self, session: Session, activity: Activity, now: float) -> Activity:
        """Bring the requests up to date, and return the activity as they explain it."""
        in_dialog, ends = activity is Activity.DIALOG, _call_ends(session)
        if activity is Activity.EXITED:
            self.requests.end_session(math.inf, ends)
        self.requests.follow(now, ends, in_dialog=in_dialog)
        if self.requests.holds_a_dialog_back:
            return Activity.DIALOG
        # A dialog that is about to be listed, or has just ended, must not pass for an unknown one.
        unexplained = in_dialog and self.requests.expects_change and not self.requests.open
        return Activity.BUSY if unexplained else activity

    def _end_may_yet_show(self, session: Session, now: float) -> bool:
        """Return whether a full disk may be all that keeps the end of the turn from being known."""
        turn = session.turn()
        if not turn or turn.outcome is not Outcome.UNKNOWN:
            return False
        if self._launch_dir.is_full():
            self._full_at = now
            self._signs += 1  # The agent has not stalled.
        return 0 <= now - self._full_at < _CATCH_UP_SECONDS

    def _take(self, entry: Event | HandoverRequested | ContextNoteGiven) -> Reading | None:
        """Take in a hook's event.

        Return the last reading of a session, if the event shows that it was replaced.
        """
        session = self._session
        if isinstance(entry, ContextNoteGiven):
            if session:
                session.hear_context_note(entry.key)
            return None
        if isinstance(entry, HandoverRequested):
            if session:
                session.denials = session.denials * (session.told == entry.rotation_id) + entry.denied
                session.told = entry.rotation_id
            return None
        self._signs += entry.name not in self.idle_events
        self._pid = self._pid or entry.pid
        other_process = entry.pid is not None and entry.pid != self._pid
        self.requests.hear(entry, other_process=other_process)
        if entry.name in self.tool_events:
            self._tools.append(entry)
            if len(self._tools) > _KEEP_TOOL_PAYLOADS:
                self._tools.pop(0).discard()
            if session and not other_process:
                session.hear_tool()
                session.send_backs = 0
                session.submissions.confirm()
                if self._window or session.log.window:  # Else this payload may be the first to say.
                    return None
        loaded = entry.load()
        if not loaded or not isinstance(session_id := loaded[1].get("session_id"), str):
            return None
        if session and session_id == session.id:
            self._pid = entry.pid or self._pid  # A CLI may start itself again, and keep its session.
        elif other_process or (session and self._is_teammate(session, session_id, entry, loaded[1])):
            if session:
                self._hear_teammate(session, session_id, entry, *loaded)
            return None
        back = self._previous is not None and session_id == self._previous.id
        if session and session_id != session.id and self._beside(session, loaded[1]):
            return None
        if back and entry.name != "SessionStart" and "prompt" not in loaded[1]:
            entry.discard()
            return None
        last = self._begin(session_id, *loaded, back) if not session or session_id != session.id else None
        assert self._session
        self._hear(self._session, entry, *loaded)
        return last

    def _is_teammate(self, session: Session, session_id: str, event: Event, payload: Payload) -> bool:
        """Tell a teammate's event by its payload, as the hooks of an older launch name no process."""
        joins = (
            event.name == "SessionStart" and "agent_type" in payload and payload.get("source") == "startup"
        )
        return event.pid is None and (joins or session_id in session.teammates)

    def _hear_teammate(
        self, lead: Session, session_id: str, event: Event, at: float, payload: Payload
    ) -> None:
        if session_id not in lead.teammates:
            # What it spent before this session of the lead's began is counted already, or is none of ours.
            since = at if event.name == "SessionStart" else lead.started_at
            resumed = payload.get("source") != "startup"
            lead.teammates[session_id] = Teammate(self._open(session_id, since, resumed), event.pid)
        session = lead.teammates[session_id].session
        if event.name in self.tool_events:
            session.hear_tool()
        else:
            session.hear(event.name, at, payload)
            lead.events.append(event)
        _locate(session, payload)

    def _begin(self, session_id: str, at: float, payload: Payload, back: bool) -> Reading | None:
        for event in self._previous.events if self._previous else ():
            event.discard()
        old, resumed = self._session, back or payload.get("source") in ("resume", "fork")
        self._previous, self._session = old, self._open(session_id, at, resumed)
        if not old:
            return None
        old.advance()
        self.requests.end_session(at, _call_ends(old))
        return self._reading(old, Activity.CLEARED)

    def _hear(self, session: Session, event: Event, at: float, payload: Payload) -> None:
        session.hear(event.name, at, payload)
        if event.name in ("Stop", "StopFailure", "AfterAgent"):
            session.submissions.confirm()
            session.send_backs = session.send_backs + 1 if payload.get("stop_hook_active") else 0
        if event.name not in (*self.tool_events, *self.idle_events):
            session.events.append(event)
        if "agent_id" in payload:
            return
        _locate(session, payload)
        match payload:
            case {"model": {"id": str(model)}} | {"model": str(model)}:
                self._model = model

    def _cost(self, session: Session, activity: Activity) -> float | None:
        """Return the session's cost: by the user's own price, else the CLI's figure, else the list price."""
        costs = session.log.costs
        costs.prices = self._prices
        reporting = (
            self.reports_cost and activity is not Activity.EXITED and not self._launch_dir.inbox.exists()
        )
        if session.cost_usd is None and reporting:
            return costs.cost_usd if costs.own_price(session.log.model) else None  # The figure is on its way.
        if session.cost_usd is None or costs.own_price(session.log.model):
            return session.cost_usd if costs.cost_usd is None else costs.cost_usd
        if (foreseen := session.foreseen_cost_usd) is not None:
            return max(session.cost_usd, foreseen)
        # Headless, the exact figure comes only at a turn's end. Elsewhere it is waited for until then.
        behind = self._launch_dir.inbox.exists() if activity is Activity.BUSY else session.cost_trails
        return max(session.cost_usd, costs.cost_usd or 0) if behind else session.cost_usd

    def _unpriced_model(self, session: Session) -> str | None:
        if self.reports_cost or not self.needs_prices:
            return None
        return session.log.costs.unpriced_model(self._model or session.log.model or self.launched_model)

    def _total_cost(self, session: Session, activity: Activity) -> float | None:
        """Add the teammates' cost to the session's. One of them need not have a status line to report it."""
        own = self._cost(session, activity)
        theirs = (self._cost(each.session, Activity.EXITED) or 0 for each in session.teammates.values())
        return None if own is None else sum(theirs, own)

    def _reading(self, session: Session, activity: Activity) -> Reading:
        log, turn = session.log, None
        session.submissions.match(log.refusals)
        if over := activity in (Activity.IDLE, Activity.CLEARED, Activity.EXITED):
            turn = session.turn(cut_off=activity is not Activity.IDLE)
        if turn and session.submissions.latest_refusal:  # Any answer in the log is to an earlier prompt.
            turn = Turn(Outcome.INTERRUPTED)
        unreadable = session.unreadable(turn if activity is Activity.IDLE else None)
        journal_whole = self._launch_dir.journal.found and not self._launch_dir.garbled
        teammates, measured_at_utc = session.teammates.values(), log.utc(log.measured_at)
        others = tuple(f"another CLI process ({each.pid})" for each in teammates if each.alive)
        return Reading(
            launch=self._launch,
            activity=activity,
            session_id=session.id,
            transcript_path=session.transcript_path,
            model=self._model or log.model,
            model_window=log.window or self._window,
            context_tokens=None if unreadable else log.context_tokens,
            first_context_tokens=log.first_context_tokens,
            cache_expires_at_utc=log.cache_seconds and measured_at_utc + log.cache_seconds,
            unreadable=unreadable,
            usage=sum((each.session.log.usage for each in teammates), log.usage),
            cost_usd=self._total_cost(session, activity),
            unpriced_model=self._unpriced_model(session),
            usage_windows=tuple(
                each for each in session.usage_windows.values() if each.resets_at_utc > measured_at_utc
            ),
            usage_windows_at_utc=log.utc(session.usage_windows_at),
            compactions=log.compactions,
            turns=log.turns,
            transcript_bytes=log.own_bytes,
            response_seconds=log.response_seconds,
            heard=frozenset(session.heard),
            acknowledged=(acknowledged := session.submissions.acknowledged(log, turn_over=over)),
            words=session.words(acknowledged),
            dropped_words=log.dropped,
            typed=log.typed,
            delegating=log.delegating,
            swallowed=log.swallowed,
            refused_prompt=session.refused_prompt() if over else None,
            send_backs=session.send_backs,
            sent_back=None if over else log.sent_back(),
            turn=turn and replace(turn, earlier=log.remarks_before(turn.message)),
            refusal=session.refusal,
            told=session.told,
            denials=session.denials,
            background=(*session.background.values(), *others),
            background_is_new=session.background_is_new,
            timers=(*session.timers, *others),
            woke_itself=session.woke_itself,
            requests=self.requests.open,
            settled=self.requests.settled,
            refused_calls=self.requests.refused_calls(_call_ends(session)),
            progress=self._signs + log.bytes_read,
            blind=not journal_whole and not log.found,
        )


def _call_ends(session: Session) -> list[CallEnd]:
    sessions = (session, *(each.session for each in session.teammates.values()))
    return [end for each in sessions for end in each.log.call_ends]


def _locate(session: Session, payload: Payload) -> None:
    match payload:
        case {"transcript_path": str(path)} if path and not session.transcript_path:
            session.locate(os.path.realpath(path))
