"""Adding to each reading what the agent's calls and files show of a loop."""

from collections.abc import Callable
from pathlib import Path

import anyio
import structlog
from msgspec.structs import replace

from vnxd.agents.base import Agent
from vnxd.agents.transcripts.repetition import RepetitionFinder, without_incidentals
from vnxd.core.dispatch.loops import Watch
from vnxd.core.model.loops import CallHistory
from vnxd.core.model.readings import Reading
from vnxd.host import fingerprint, text
from vnxd.host.files import Tail

log = structlog.get_logger()
REMEMBERED_TREES = 8
CALL_CHARACTERS = 200
FAILURE_CHARACTERS = 300


class LoopMonitor:
    """Follows one agent process. It looks at the files only while calls repeat, or a loop is on record."""

    def __init__(self, agent: Agent, directory: Path, scrub: Callable[[str], str]) -> None:
        self.watch: Callable[[], Watch] = lambda: Watch.NOTHING
        self._agent = agent
        self._directory = directory
        self._scrub = scrub
        self._session: _Session | None = None

    async def complete(self, reading: Reading) -> Reading:
        watch = self.watch()
        if watch is Watch.NOTHING or not reading.transcript_path or reading.over:
            return reading
        if not self._session or self._session.id != reading.session_id:
            self._session = _Session(reading.session_id, self._agent, self._directory)
        session = self._session
        session.tail.path = Path(reading.transcript_path)  # A transcript can move.
        if session.transcript_bytes != reading.transcript_bytes:
            session.transcript_bytes = reading.transcript_bytes
            try:
                history = await anyio.to_thread.run_sync(session.advance, watch, abandon_on_cancel=True)
            except Exception as error:  # No fault in this may cost a working agent.
                log.warning("cannot look for a loop", transcript=reading.transcript_path, error=repr(error))
                history = CallHistory()
            session.history = self._presentable(history)
        return replace(reading, calls=session.history)

    def _presentable(self, history: CallHistory) -> CallHistory:
        """Mask the secrets, and then cut each text to a line."""
        if not (found := history.repetition):
            return history
        calls = tuple(text.one_line(self._scrub(each), CALL_CHARACTERS) for each in found.calls)
        failure = " ".join(self._scrub(found.failure).split())
        if len(failure) > FAILURE_CHARACTERS:
            failure = f"…{failure[-FAILURE_CHARACTERS:]}"
        return replace(history, repetition=replace(found, calls=calls, failure=text.visible(failure)))


class _Session:
    def __init__(self, session_id: str | None, agent: Agent, directory: Path) -> None:
        self.id = session_id
        self.tail = Tail(Path())
        self.transcript_bytes = -1
        self.history = CallHistory()
        self._tracer = agent.tracer()
        self._finder = RepetitionFinder()
        self._directory = directory
        self._trees: list[str] = []
        self._looked_after = 0
        """The number of writing calls that the latest fingerprint takes in."""

    def advance(self, watch: Watch) -> CallHistory:
        """Take in the new calls. Repeats that have brought the files to a new state are progress."""
        finder = self._finder
        for line in self.tail.lines():
            for event in self._tracer.feed(line) or ():
                finder.take(event)
        history = finder.history()
        if history.prompt_ref != self.history.prompt_ref:  # Another branch may have been checked out.
            self._trees = []
        repeating, written = history.repetition, finder.writing_calls > self._looked_after
        if (repeating and not self._trees) or (written and (repeating or watch is Watch.CALLS_AND_FILES)):
            self._looked_after, tree = finder.writing_calls, self._fingerprint()
            if tree not in self._trees:
                finder.count_afresh()
            self._trees = [*(each for each in self._trees if each != tree), tree][-REMEMBERED_TREES:]
        return replace(finder.history(), trees=tuple(self._trees))

    def _fingerprint(self) -> str:
        """Digest the workspace. A new state is read twice, as the agent may be half way through a write."""
        tree = fingerprint.of(self._directory, without_incidentals)
        if self._trees and tree not in self._trees:
            return fingerprint.of(self._directory, without_incidentals)
        return tree
