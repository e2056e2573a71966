"""The daemon's side of the shared queue. Without `[cluster]` nothing of NATS is loaded."""

from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from vnxd import cluster
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import Actor
from vnxd.core.model.status import ClusterStatus
from vnxd.daemon.loop import Loop
from vnxd.host import git
from vnxd.host.paths import Home
from vnxd.host.replies import Found, Outcome, Reply
from vnxd.host.requests import ClusterQuery, DispatchCommand, LookUp
from vnxd.settings import Settings

if TYPE_CHECKING:
    from vnxd.cluster.member import Member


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
            await member.run()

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
