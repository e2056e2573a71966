"""The rot of a live session, and the figures for its rotation's receipt."""

from pathlib import Path

from vnxd.agents.base import Agent
from vnxd.agents.transcripts.mentions import SummaryIndex
from vnxd.core.model.values import Coverage, Covered
from vnxd.host.files import Tail
from vnxd.insight.analysis import Analysis


class Meter:
    """Measures the rot of a live session, reading each line of its transcript once."""

    def __init__(self, agent: Agent, transcript: Path) -> None:
        self.tail = Tail(transcript)
        self.tracer = agent.tracer()
        self._analysis = Analysis()

    def rot_pct(self) -> float | None:
        for line in self.tail.lines():
            for event in self.tracer.feed(line) or ():
                self._analysis.take(event, self.tracer.place)
        return self._analysis.figures().rot_pct if self.tail.found else None


def coverage(handover: str, files: list[str], todos: list[str], directory: str) -> Coverage:
    index = SummaryIndex(handover, directory)
    return Coverage(
        files=Covered(len(files), len(files) - len(index.omits_files(files))),
        todos=Covered(len(todos), len(todos) - len(index.omits(todos))),
    )
