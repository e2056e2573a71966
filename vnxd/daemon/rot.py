"""Measuring rot beside the loop. It is only ever advice, so no fault in it may stop a terminal."""

import time
from pathlib import Path

import anyio
import structlog
from msgspec.structs import replace

from vnxd.agents.base import Agent
from vnxd.agents.transcripts.costs import Prices
from vnxd.core.effects import CollectHandover, Handover, MeasureRereading
from vnxd.core.model.readings import Reading
from vnxd.core.model.rereading import Rereading
from vnxd.host import files
from vnxd.host.bell import Bell
from vnxd.host.paths import Home
from vnxd.insight import meter, rereading
from vnxd.prompts import fallback, sections

log = structlog.get_logger()
REST_SECONDS = 1.0
REST_FACTOR = 50
"""It rests this many times as long as it worked, so a terminal's share of a core stays near 2%."""


class RotMonitor:
    """One agent process's latest figure, which trails its transcript."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._wakeup = Bell()
        self._wanted: tuple[str, int] | None = None
        self._figure: tuple[str, float | None] = "", None

    def complete(self, reading: Reading) -> Reading:
        if reading.transcript_path and self._wanted != (reading.transcript_path, reading.transcript_bytes):
            self._wanted = reading.transcript_path, reading.transcript_bytes
            self._wakeup.ring()
        path, rot_pct = self._figure
        return replace(reading, rot_pct=rot_pct) if path == reading.transcript_path else reading

    async def run(self) -> None:
        current: meter.Meter | None = None
        while True:
            await self._wakeup.wait(float("inf"))
            assert self._wanted
            path, began = self._wanted[0], time.monotonic()
            if not current or current.tail.path != Path(path):
                current = meter.Meter(self._agent, Path(path))
            try:
                self._figure = path, await anyio.to_thread.run_sync(current.rot_pct, abandon_on_cancel=True)
            except Exception as error:
                log.warning("cannot measure the rot", transcript=path, error=repr(error))
                self._figure = path, None
            await anyio.sleep(min(60, max(REST_SECONDS, REST_FACTOR * (time.monotonic() - began))))


def measured(handover: Handover, job: CollectHandover, agent: Agent, home: Home) -> Handover:
    """Add to a handover the rot of its session, and how much of that session's work it names."""
    if not job.transcript_path:
        return handover
    try:
        session = meter.Meter(agent, Path(job.transcript_path))
        if (rot_pct := session.rot_pct()) is None:
            return handover
        work = agent.recollect(session.tail.path, job.dispatch_id)
        modified = fallback.project_files(work, home)
        body = sections.body(files.read_text(Path(job.path)))
        coverage = meter.coverage(body, modified, work.todos, session.tracer.directory)
    except Exception as error:
        log.warning("cannot measure a handover", path=job.path, error=repr(error))
        return handover
    return replace(handover, rot_pct=rot_pct, coverage=coverage)


def reread(job: MeasureRereading, prices: Prices) -> Rereading | bool:
    """Measure what a successor has read again, or return False if that cannot be told."""
    try:
        return rereading.measure(Path(job.previous_transcript_path), Path(job.transcript_path), prices)
    except Exception as error:
        log.warning("cannot measure what was read again", transcript=job.transcript_path, error=repr(error))
        return False
