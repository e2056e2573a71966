"""Following one agent process from session to session, by the events in its launch directory."""

import os
from abc import abstractmethod

from msgspec.structs import replace

from vnxd.agents.base import Watcher
from vnxd.agents.live.launch_directory import ContextNoteGiven, Event, HandoverRequested, LaunchDirectory
from vnxd.agents.live.session import Payload, Session
from vnxd.agents.transcripts.costs import Prices
from vnxd.core.model.readings import Activity, Reading

_KEEP_TOOL_PAYLOADS = 50
"""A hook may still be matching its payload against a verdict when the daemon reads the journal."""


class HookWatcher(Watcher):
    reports_cost = False
    tool_events: tuple[str, ...]
    idle_events: tuple[str, ...] = ()
    """Those that are no sign of life."""

    def __init__(
        self, launch_dir: LaunchDirectory, launch: int, known: tuple[str, str | None] | None, prices: Prices
    ) -> None:
        self._prices = prices
        self._launch_dir = launch_dir
        self._launch = launch
        self._known = known
        self._session: Session | None = None
        self._previous: Session | None = None
        self._tools: list[Event] = []
        self._signs = 0
        self._model: str | None = None
        self._window: int | None = None
        self._ready = known is not None

    @abstractmethod
    def _open(self, session_id: str, at: float, resumed: bool) -> Session: ...

    @abstractmethod
    def _takes_input(self, session: Session, activity: Activity, now_utc: float) -> bool:
        """Whether the process is ready for a paste, which it is not yet at its first hook."""

    def _beside(self, session: Session, payload: Payload) -> bool:
        """Whether this event of another session is from one that runs beside it, and has not replaced it."""
        return False

    @property
    def expects_change(self) -> bool:
        return self._session is not None and (self._session.settling or not self._ready)

    def in_dialog(self) -> bool:
        return self._session is not None and self._session.in_dialog()

    def poll(self, now_utc: float, *, exited: bool = False) -> list[Reading]:
        readings = [reading for entry in self._launch_dir.read() if (reading := self._take(entry))]
        if self._known:
            # Sessions before the one that the ledger knows are accounted for already.
            (known_id, path), self._known = self._known, None
            ids = [reading.session_id for reading in readings] + [self._session and self._session.id]
            readings = readings[ids.index(known_id) :] if known_id in ids else readings
            if not self._session:
                self._session = self._open(known_id, now_utc, resumed=False)
                if path:
                    self._session.locate(path)
        session = self._session
        if not session:
            activity = Activity.EXITED if exited else Activity.STARTING
            return [Reading(launch=self._launch, activity=activity)]
        session.log.advance()
        activity = Activity.EXITED if exited else session.activity(now_utc)
        self._ready = (
            self._ready or self._launch_dir.inbox.exists() or self._takes_input(session, activity, now_utc)
        )
        if not self._ready and activity in (Activity.IDLE, Activity.BUSY):
            activity = Activity.STARTING
        return [*readings, self._reading(session, activity)]

    def _take(self, entry: Event | HandoverRequested | ContextNoteGiven) -> Reading | None:
        """Returns the last reading of a session, if this entry shows that another has replaced it."""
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
        if entry.name in self.tool_events:
            self._tools.append(entry)
            if len(self._tools) > _KEEP_TOOL_PAYLOADS:
                self._tools.pop(0).discard()
            if session:
                session.hear_tool()
            if session and (self._window or session.log.window):  # Else this payload may be the first to say.
                return None
        loaded = entry.load()
        if not loaded or not isinstance(session_id := loaded[1].get("session_id"), str):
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

    def _begin(self, session_id: str, at: float, payload: Payload, back: bool) -> Reading | None:
        for event in self._previous.events if self._previous else ():
            event.discard()
        old, resumed = self._session, back or payload.get("source") in ("resume", "fork")
        self._previous, self._session = old, self._open(session_id, at, resumed)
        if not old:
            return None
        old.log.advance()
        return self._reading(old, Activity.CLEARED)

    def _hear(self, session: Session, event: Event, at: float, payload: Payload) -> None:
        session.hear(event.name, at, payload)
        if event.name not in (*self.tool_events, *self.idle_events):
            session.events.append(event)
        if "agent_id" in payload:
            return
        match payload:
            case {"transcript_path": str(path)} if path and not session.transcript_path:
                session.locate(os.path.realpath(path))
        match payload:
            case {"model": {"id": str(model)}} | {"model": str(model)}:
                self._model = model

    def _cost(self, session: Session, activity: Activity) -> float | None:
        """The user's own price, else the CLI's figure, else the listed price."""
        costs = session.log.costs
        costs.prices = self._prices
        reporting = (
            self.reports_cost and activity is not Activity.EXITED and not self._launch_dir.inbox.exists()
        )
        if session.cost_usd is None and reporting:
            return costs.cost_usd if costs.own_price(session.log.model) else None  # The figure is on its way.
        if session.cost_usd is None or costs.own_price(session.log.model):
            return session.cost_usd if costs.cost_usd is None else costs.cost_usd
        # Headless, it is given only at a turn's end. Elsewhere it is waited for until then.
        behind = self._launch_dir.inbox.exists() if activity is Activity.BUSY else session.cost_trails
        return max(session.cost_usd, costs.cost_usd or 0) if behind else session.cost_usd

    def _reading(self, session: Session, activity: Activity) -> Reading:
        log, turn = session.log, None
        if activity in (Activity.IDLE, Activity.CLEARED, Activity.EXITED):
            turn = session.turn(cut_off=activity is not Activity.IDLE)
        unreadable = session.unreadable(turn if activity is Activity.IDLE else None)
        journal_whole = self._launch_dir.journal.found and not self._launch_dir.garbled
        return Reading(
            launch=self._launch,
            activity=activity,
            session_id=session.id,
            transcript_path=session.transcript_path,
            model=self._model or log.model,
            model_window=log.window or self._window,
            context_tokens=None if unreadable else log.context_tokens,
            first_context_tokens=log.first_context_tokens,
            unreadable=unreadable,
            usage=log.usage,
            cost_usd=self._cost(session, activity),
            compactions=log.compactions,
            turns=log.turns,
            transcript_bytes=log.own_bytes,
            response_seconds=log.response_seconds,
            heard=frozenset(session.heard),
            acknowledged=tuple(sorted({*session.acknowledged, *log.acknowledged})),
            turn=turn and replace(turn, earlier=log.remarks_before(turn.message)),
            refusal=session.refusal,
            told=session.told,
            denials=session.denials,
            background=tuple(session.background.values()),
            background_is_new=session.background_is_new,
            progress=self._signs + log.bytes_read,
            blind=not journal_whole and not log.found,
        )
