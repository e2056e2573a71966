"""This daemon's membership of the fleet: it connects, sends heartbeats and runs the jobs while connected."""

import contextlib
import hashlib
import itertools
import socket
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar, assert_never

import anyio
import msgspec
import structlog
from msgspec.structs import replace

from vnxd.cluster import commands, fencing, following, host_name, publishing, unshared
from vnxd.cluster.context import ClusterContext, Core, Submit, describe, log_error
from vnxd.cluster.finished_work import FinishedWork
from vnxd.cluster.link import TIMEOUT_SECONDS, Disconnected, Link, Refused, Stored, TooLarge
from vnxd.cluster.mirror import Mirror
from vnxd.cluster.records import Entry, Heartbeat, host_key, is_id
from vnxd.cluster.replica import QueueReplica
from vnxd.cluster.reporting import Reporter
from vnxd.cluster.taking import Taker
from vnxd.core.errors import VnxdError, first_error
from vnxd.core.model.actor import Actor
from vnxd.core.model.status import ClusterStatus
from vnxd.core.receipts import LandingQueued
from vnxd.host.bell import Bell
from vnxd.host.paths import Home
from vnxd.host.replies import Found, HostTerminal, Outcome, Reply, SharedQueue
from vnxd.host.requests import (
    Accept,
    Cancel,
    ClusterQuery,
    DispatchCommand,
    GetSharedQueue,
    LookUp,
    ReadMirror,
    Release,
    Retry,
)
from vnxd.settings import Settings
from vnxd.settings.tables import ClusterSettings

log = structlog.get_logger()
HEARTBEAT_SECONDS = 5.0
CATCH_UP_SECONDS = 60
PRUNE_SECONDS = 3600
LISTED_UNFIT = 1000
_RECONNECT_SECONDS = (0.2, 0.5, 1, 2, 5)
_PROVEN_SECONDS = 10
"""A connection that fails sooner counts as a failure to connect."""
_REST_SECONDS = 2e-5
"""The pause between two runs of a job, per open dispatch: most jobs go through the whole queue."""
_LEFT_FLEET = "this host has left the fleet, as its ledger cannot be written"
T = TypeVar("T")
Job = Callable[[], Awaitable[None]]


async def probe(settings: ClusterSettings, root: Path) -> VnxdError | None:
    """Try to connect, and return the error if the shared queue cannot be used now."""
    try:
        async with Link(settings, root).opened():
            return None
    except VnxdError as error:
        return error


class Member:
    def __init__(self, home: Home, settings: Settings, core: Core, submit: Submit) -> None:
        self._home, self._settings, self._core, self._submit = home, settings, core, submit
        place = f"{socket.gethostname()} {home.path}"
        self._identity = hashlib.sha256(place.encode(errors="replace")).hexdigest()
        self._context: ClusterContext | None = None
        """The connection's context, which is set only while it is connected and has caught up."""
        self._replica = QueueReplica(settings.cluster.lease)
        self._problem: str | None = None
        self._bells: list[Bell] = []
        self._joined = anyio.Event()
        self._finished, self._fetching = FinishedWork(), anyio.Lock()

    def ring(self) -> None:
        for bell in self._bells:
            bell.ring()

    @property
    def entries(self) -> dict[str, Entry]:
        return self._replica.entries

    @property
    def backlog(self) -> int:
        return len(self._replica.open)

    def summary(self) -> ClusterStatus:
        return ClusterStatus(
            name=self._settings.cluster.name,
            host=host_name(self._settings.cluster),
            connected=bool(self._context),
            problem=None if self._context else self._problem or "it is connecting",
            troubles=self._context.failures()[:20] if self._context else [],
            hosts_alive=sum(map(self._replica.alive, self._replica.heartbeats)),
            open=self.backlog,
        )

    async def run(self) -> None:
        """Stay in the fleet, connecting again after every failure.

        Nothing that goes wrong with the shared queue may stop the local work.
        """
        failures = 0
        while True:
            began = time.monotonic()
            try:
                await self._connect()
            except Exception as errors:
                if (problem := describe(error := first_error(errors))) != self._problem:
                    log_error(f"{problem}; local work goes on", error)
                self._problem = problem
                self._joined.set()
            failures = 0 if self._context and time.monotonic() - began > _PROVEN_SECONDS else failures + 1
            self._context, self._bells = None, []
            await anyio.sleep(_RECONNECT_SECONDS[min(failures, len(_RECONNECT_SECONDS) - 1)])

    async def _connect(self) -> None:
        settings = self._settings
        if self._core.write_error:
            raise Disconnected(_LEFT_FLEET)
        async with Link(settings.cluster, self._home.root).opened() as link:
            await self._core.recorded()  # The last connection may have left a claim on its way to the ledger.
            context = ClusterContext(self._home, settings, self._core, self._submit, link)
            taker, heard = Taker(context), Bell()

            def take(stored: Stored) -> None:
                context.replica.take(stored)
                heard.ring()
                self.ring()

            await link.watch(take)
            await self._send_heartbeat(context, taker, heard)
            self._context, self._replica, self._problem = context, context.replica, None
            self._joined.set()
            log.info(f"joined the fleet {settings.cluster.name} as {context.host}")
            jobs: dict[str, Job] = {
                "publish": partial(publishing.publish, context),
                "check its claims": partial(fencing.fence, context),
                "follow `after`": partial(following.exchange, context),
                "take work": taker.take,
                "report": Reporter(context).report,
                "mirror the ledger": Mirror(context).copy,
            }
            async with anyio.create_task_group() as tasks:
                for task, job in jobs.items():
                    tasks.start_soon(self._repeat, context, task, job)
                tasks.start_soon(self._prune, context)
                while True:
                    with anyio.move_on_after(min(HEARTBEAT_SECONDS, settings.cluster.lease / 8)):
                        await link.closed.wait()
                    await self._send_heartbeat(context, taker, heard)

    async def _repeat(self, context: ClusterContext, task: str, job: Job) -> None:
        self._bells.append(bell := Bell())
        while True:
            if context.due(task):
                with context.retry_later_on_error(task):
                    await job()
            await anyio.sleep(len(context.replica.open) * _REST_SECONDS)
            await bell.wait(HEARTBEAT_SECONDS)

    async def _prune(self, context: ClusterContext) -> None:
        while True:
            with context.retry_later_on_error("forget old dispatches"):
                await publishing.prune(context)
            await anyio.sleep(min(PRUNE_SECONDS, context.settings.cluster.keep))

    async def _send_heartbeat(self, context: ClusterContext, taker: Taker, heard: Bell) -> None:
        """Send a heartbeat and wait for it to come back, and with it all that was written before."""
        if self._core.write_error:
            raise Disconnected(_LEFT_FLEET)
        terminals = msgspec.convert(await self._core.terminals(), list[HostTerminal], from_attributes=True)
        unfit = frozenset(itertools.islice(taker.unfit(), LISTED_UNFIT))
        heartbeat = Heartbeat(
            home=self._identity, lease=context.settings.cluster.lease, terminals=terminals, unfit=unfit
        )
        key, replica = host_key(context.host), context.replica
        last = await context.link.latest("queue", key)
        if last and self._identity.encode() not in last.data:
            await self._wait_for_host_name(context, last)
        previous = last.revision if last else 0
        if self._context and previous != replica.revisions[key]:
            raise Disconnected("NATS has lost some of the shared queue")
        try:
            revision = await context.link.swap("queue", key, msgspec.json.encode(heartbeat), previous)
        except TooLarge:
            brief = msgspec.json.encode(replace(heartbeat, unfit=frozenset()))
            revision = await context.link.swap("queue", key, brief, previous)
        with anyio.move_on_after(TIMEOUT_SECONDS if self._context else CATCH_UP_SECONDS):
            while revision and not context.link.closed.is_set():
                if replica.revisions.get(key, 0) >= revision:
                    replica.tick(replica.heartbeats[context.host][1])
                    return
                await heard.wait(1)
        raise Disconnected("NATS has stopped sending the shared queue")

    async def _wait_for_host_name(self, context: ClusterContext, last: Stored) -> None:
        """Wait for the host name that another daemon had.

        It is free only if that one is silent for a lease.
        """
        taken = f"another daemon goes by the name {context.host}; give each its own cluster.host"
        if not self._context:
            self._problem = self._problem or taken
            self._joined.set()
            await anyio.sleep(context.settings.cluster.lease)
        if self._context or await context.link.latest("queue", last.key) != last:
            raise Refused(taken)

    async def answer(self, request: ClusterQuery) -> Reply:
        """Answer a question about the shared queue."""
        if isinstance(request, LookUp) and not self._may_be_shared(request.dispatch_id):
            return Found(None)
        return await self._once_joined(request.name, lambda: self._answer(request))

    async def steer(self, request: DispatchCommand, actor: Actor) -> Outcome | None:
        """Carry out a command on a shared dispatch. Return None if the dispatch is the core's."""
        here = not isinstance(request, Retry) and request.dispatch_id in self._core.state.fleet.dispatches
        landing = request.dispatch_id in self._core.state.fleet.merge_queue.landings
        if (
            here
            or (landing and isinstance(request, Cancel | Accept | Release))
            or not self._may_be_shared(request.dispatch_id)
        ):
            return None
        return await self._once_joined(
            request.name, lambda: commands.steer(self._connected(), request, actor)
        )

    async def finished_elsewhere(self) -> list[LandingQueued] | Outcome:
        """Fetch the work that other hosts have completed, or say why that cannot be done."""
        async with self._fetching:
            return await self._once_joined(
                "fetch their work", lambda: self._finished.fetch(self._connected())
            )

    def _may_be_shared(self, dispatch_id: str) -> bool:
        return is_id(dispatch_id) and not unshared(self._home, dispatch_id)

    def _connected(self) -> ClusterContext:
        if not self._context:
            raise VnxdError(f"the shared queue is out of reach: {self.summary().problem}")
        return self._context

    async def _once_joined(self, verb: str, answer: Callable[[], Awaitable[T]]) -> T | Outcome:
        """Wait for the first attempt to connect, and then answer. Any error becomes a refusal."""
        with anyio.move_on_after(TIMEOUT_SECONDS):
            await self._joined.wait()
        try:
            return await answer()
        except Exception as errors:
            if not isinstance(error := first_error(errors), VnxdError):
                log_error(f"cannot answer `{verb}`: {describe(error)}", error)
            return Outcome(describe(error))

    async def _answer(self, request: ClusterQuery) -> Reply:
        match request:
            case GetSharedQueue():
                with (
                    anyio.move_on_after(commands.PATIENCE_SECONDS) as scope,
                    contextlib.suppress(Disconnected),
                ):
                    if self._context:  # So that a status taken next is no older than this.
                        await following.exchange(self._context)
                queue = commands.open_dispatches(self._home, self._replica, self._core.state.fleet)
                return SharedQueue(
                    commands.hosts(self._replica), queue, self.summary(), scope.cancelled_caught
                )
            case LookUp(dispatch_id):
                return Found(await commands.look_up(self._connected(), dispatch_id))
            case ReadMirror(first):
                return await commands.receipts(
                    self._connected(), int(first) if first and first.isdecimal() else None
                )
            case _:
                assert_never(request)
