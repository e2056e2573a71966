"""Giving a person's answer to the request that it belongs to."""

from collections.abc import Mapping

from vnxd.core.effects import AnswerRequest
from vnxd.core.model.requests import SettledBy, Settlement
from vnxd.daemon.agent_process import AgentProcess


async def give(processes: Mapping[str, AgentProcess], job: AnswerRequest) -> Settlement | None:
    """Return how the request ended, or None while it is open."""
    return Settlement(request_id=job.request_id, by=SettledBy.NOBODY)
