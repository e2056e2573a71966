"""The daemon's side of the shared queue. Without `[cluster]` nothing of NATS is loaded."""

from typing import TYPE_CHECKING

import anyio
import structlog
from anyio.abc import TaskGroup

from vnxd import cluster
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import Actor
from vnxd.core.model.status import ClusterStatus
from vnxd.core.receipts import LandingQueued
from vnxd.daemon import land_request
from vnxd.daemon.loop import Loop
from vnxd.host import git
from vnxd.host.paths import Home
from vnxd.host.replies import Found, Outcome, Reply
from vnxd.host.requests import ClusterQuery, DispatchCommand, LookUp
from vnxd.settings import Settings

if TYPE_CHECKING:
    from vnxd.cluster.member import Member

log = structlog.get_logger()
LANDING_SECONDS = 5


def check(home: Home, settings: Settings) -> str | None:
    """Try the cluster.

    Raise a fault that waiting will not mend, such as a wrong password, and return one that it may.
    """
    cluster.require(own := settings.cluster)
    if not own.url:
        return None
    from vnxd.cluster import link, member

    if own.remote and not git.succeeds(home.root, "remote", "get-url", own.remote):
        raise VnxdError(f"the project has no git remote {own.remote}; add it, or correct cluster.remote")
    if isinstance(trouble := anyio.run(member.probe, own, home.root), link.Refused):
        raise trouble
    return str(trouble) if trouble else None


class Membership:
    def __init__(self, home: Home, loop: Loop, tasks: TaskGroup) -> None:
        self.member: Member | None = None
        self._home, self._loop, self._tasks = home, loop, tasks
        self._scope = anyio.CancelScope()

    def configure(self, settings: Settings) -> None:
        self._scope.cancel()
        self.member = None
        if settings.cluster.url:
            from vnxd.cluster.member import Member

            self.member = Member(self._home, settings, self._loop, self._loop.submit)
            self._scope = anyio.CancelScope()
            self._tasks.start_soon(self._run, self.member, self._scope)

    async def _run(self, member: "Member", scope: anyio.CancelScope) -> None:
        with scope:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._land_others_work, member)
                await member.run()

    async def _land_others_work(self, member: "Member") -> None:
        """With `land.auto`, queue what other hosts complete, as this host's own work is queued."""
        offered: list[LandingQueued] = []
        trouble = None
        while self._loop.state.policy.land.auto:
            finished = await member.finished_elsewhere()
            if isinstance(finished, Outcome):
                if finished != trouble:
                    log.warning("cannot land the other hosts' work yet", error=finished.refusal)
                trouble = finished
            elif finished != offered and await land_request.offer(self._home, self._loop, finished):
                offered = finished
            await anyio.sleep(LANDING_SECONDS)

    async def finished_elsewhere(self) -> list[LandingQueued] | Outcome:
        return await self.member.finished_elsewhere() if self.member else []

    def ring(self) -> None:
        if self.member:
            self.member.ring()

    def summary(self) -> ClusterStatus | None:
        return self.member.summary() if self.member else None

    async def answer(self, request: ClusterQuery) -> Reply:
        if self.member:
            return await self.member.answer(request)
        if isinstance(request, LookUp):
            return Found(None)
        return Outcome("this daemon is in no cluster; set cluster.url and cluster.name")

    async def steer(self, request: DispatchCommand, actor: Actor) -> Outcome | None:
        """Carry out a command on a shared dispatch. Return None if the dispatch is the core's."""
        return await self.member.steer(request, actor) if self.member else None
