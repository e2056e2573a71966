"""This daemon's place in the fleet: connecting, beating, and running the jobs for as long as that lasts."""

import contextlib
import hashlib
import itertools
import socket
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import msgspec
import structlog
from msgspec.structs import replace

from vnxd.cluster import commands, fencing, following, host_name, publishing, unshared
from vnxd.cluster.context import Core, Seat, Submit, complain, describe
from vnxd.cluster.link import TIMEOUT_SECONDS, Away, Link, Refused, Stored, TooLarge
from vnxd.cluster.mirror import Mirror
from vnxd.cluster.records import Beat, Entry, Worker, host_key, is_id
from vnxd.cluster.replica import Table
from vnxd.cluster.reporting import Reporter
from vnxd.cluster.taking import Taker
from vnxd.core.errors import VnxdError, first_error
from vnxd.host.bell import Bell
from vnxd.host.paths import Home
from vnxd.settings import Settings
from vnxd.settings.tables import ClusterSettings

log = structlog.get_logger()
BEAT_SECONDS = 5.0
CATCH_UP_SECONDS = 60
PRUNE_SECONDS = 3600
LISTED_UNFIT = 1000
_RECONNECT_SECONDS = (0.2, 0.5, 1, 2, 5)
_PROVEN_SECONDS = 10
"""A connection that fails sooner counts as a failure to connect."""
_REST_SECONDS = 2e-5
"""For each open dispatch, between two runs of a job: most of them go through the whole queue."""
_LEFT = "this host has left the fleet, as its ledger cannot be written"
Job = Callable[[], Awaitable[None]]


async def probe(settings: ClusterSettings, root: Path) -> VnxdError | None:
    """Why the shared queue cannot be used now."""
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
        self._seat: Seat | None = None
        """While it is connected, and has caught up."""
        self._table = Table(settings.cluster.lease)
        self._problem: str | None = None
        self._bells: list[Bell] = []
        self._joined = anyio.Event()

    def ring(self) -> None:
        for bell in self._bells:
            bell.ring()

    @property
    def entries(self) -> dict[str, Entry]:
        return self._table.entries

    @property
    def backlog(self) -> int:
        return len(self._table.open)

    def summary(self) -> dict[str, Any]:
        return {
            "name": self._settings.cluster.name,
            "host": host_name(self._settings.cluster),
            "connected": bool(self._seat),
            "problem": None if self._seat else self._problem or "it is connecting",
            "troubles": self._seat.troubles()[:20] if self._seat else [],
            "hosts_alive": sum(map(self._table.alive, self._table.beats)),
            "open": self.backlog,
        }

    async def run(self) -> None:
        """Nothing that goes wrong with the shared queue may stop the local work."""
        failures = 0
        while True:
            began = time.monotonic()
            try:
                await self._connect()
            except Exception as errors:
                if (problem := describe(error := first_error(errors))) != self._problem:
                    complain(f"{problem}; local work goes on", error)
                self._problem = problem
                self._joined.set()
            failures = 0 if self._seat and time.monotonic() - began > _PROVEN_SECONDS else failures + 1
            self._seat, self._bells = None, []
            await anyio.sleep(_RECONNECT_SECONDS[min(failures, len(_RECONNECT_SECONDS) - 1)])

    async def _connect(self) -> None:
        settings = self._settings
        if self._core.write_error:
            raise Away(_LEFT)
        async with Link(settings.cluster, self._home.root).opened() as link:
            await self._core.recorded()  # The last connection may have left a claim on its way to the ledger.
            seat = Seat(self._home, settings, self._core, self._submit, link)
            taker, heard = Taker(seat), Bell()

            def take(stored: Stored) -> None:
                seat.table.take(stored)
                heard.ring()
                self.ring()

            await link.watch(take)
            await self._beat(seat, taker, heard)
            self._seat, self._table, self._problem = seat, seat.table, None
            self._joined.set()
            log.info(f"joined the fleet {settings.cluster.name} as {seat.host}")
            jobs: dict[str, Job] = {
                "publish": partial(publishing.publish, seat),
                "check its claims": partial(fencing.fence, seat),
                "follow `after`": partial(following.exchange, seat),
                "take work": taker.take,
                "report": Reporter(seat).report,
                "mirror the ledger": Mirror(seat).copy,
            }
            async with anyio.create_task_group() as tasks:
                for task, job in jobs.items():
                    tasks.start_soon(self._repeat, seat, task, job)
                tasks.start_soon(self._prune, seat)
                while True:
                    with anyio.move_on_after(min(BEAT_SECONDS, settings.cluster.lease / 8)):
                        await link.closed.wait()
                    await self._beat(seat, taker, heard)

    async def _repeat(self, seat: Seat, task: str, job: Job) -> None:
        self._bells.append(bell := Bell())
        while True:
            if seat.due(task):
                with seat.trying(task):
                    await job()
            await anyio.sleep(len(seat.table.open) * _REST_SECONDS)
            await bell.wait(BEAT_SECONDS)

    async def _prune(self, seat: Seat) -> None:
        while True:
            with seat.trying("forget old dispatches"):
                await publishing.prune(seat)
            await anyio.sleep(min(PRUNE_SECONDS, seat.settings.cluster.keep))

    async def _beat(self, seat: Seat, taker: Taker, heard: Bell) -> None:
        """Returns once the beat has come back, and with it all that was written before."""
        if self._core.write_error:
            raise Away(_LEFT)
        terminals = msgspec.convert((await self._core.status())["terminals"], list[Worker])
        unfit = frozenset(itertools.islice(taker.unfit(), LISTED_UNFIT))
        beat = Beat(home=self._identity, lease=seat.settings.cluster.lease, terminals=terminals, unfit=unfit)
        key, table = host_key(seat.host), seat.table
        last = await seat.link.latest("queue", key)
        if last and self._identity.encode() not in last.data:
            await self._outlast(seat, last)
        previous = last.revision if last else 0
        if self._seat and previous != table.revisions[key]:
            raise Away("NATS has lost some of the shared queue")
        try:
            revision = await seat.link.swap("queue", key, msgspec.json.encode(beat), previous)
        except TooLarge:
            brief = msgspec.json.encode(replace(beat, unfit=frozenset()))
            revision = await seat.link.swap("queue", key, brief, previous)
        with anyio.move_on_after(TIMEOUT_SECONDS if self._seat else CATCH_UP_SECONDS):
            while revision and not seat.link.closed.is_set():
                if table.revisions.get(key, 0) >= revision:
                    table.tick(table.beats[seat.host][1])
                    return
                await heard.wait(1)
        raise Away("NATS has stopped sending the shared queue")

    async def _outlast(self, seat: Seat, last: Stored) -> None:
        """Another daemon had this host's name. It is free only if that one stays silent for a lease."""
        taken = f"another daemon goes by the name {seat.host}; give each its own cluster.host"
        if not self._seat:
            self._problem = self._problem or taken
            self._joined.set()
            await anyio.sleep(seat.settings.cluster.lease)
        if self._seat or await seat.link.latest("queue", last.key) != last:
            raise Refused(taken)

    async def answer(self, verb: str, target: str | None, message: str | None) -> dict[str, Any] | None:
        """None if the request is for the core."""
        name = target or ""
        if verb in ("cancel", "release", "accept", "retry"):
            here = verb != "retry" and name in self._core.state.fleet.dispatches
            if here or not is_id(name) or unshared(self._home, name):
                return None
        elif verb == "look_up" and (not is_id(name) or unshared(self._home, name)):
            return {"shared": None}
        elif verb not in ("shared", "look_up", "mirror"):
            return None
        with anyio.move_on_after(TIMEOUT_SECONDS):
            await self._joined.wait()
        try:
            return await self._answer(self._seat, verb, name, message)
        except Exception as errors:
            if not isinstance(error := first_error(errors), VnxdError):
                complain(f"cannot answer `{verb}`: {describe(error)}", error)
            return {"refusal": describe(error)}

    async def _answer(
        self, seat: Seat | None, verb: str, name: str, message: str | None
    ) -> dict[str, Any] | None:
        if verb == "shared":
            with anyio.move_on_after(commands.PATIENCE_SECONDS) as scope, contextlib.suppress(Away):
                if seat:
                    await following.exchange(seat)  # So that a status taken next is no older than this.
            overview = commands.overview(self._home, self._table, self._core.state.fleet)
            return overview | {"cluster": self.summary(), "catching_up": scope.cancelled_caught}
        if not seat:
            raise VnxdError(f"the shared queue is out of reach: {self.summary()['problem']}")
        if verb == "look_up":
            return {"shared": await commands.look_up(seat, name)}
        if verb == "mirror":
            return await commands.receipts(seat, int(name) if name.isdecimal() else None)
        return await commands.steer(seat, verb, name, message)
