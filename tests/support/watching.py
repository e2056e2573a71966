"""`top` under Textual's pilot, watching the core in virtual time."""

import asyncio
import contextlib
import json
import time

import msgspec

from tests.support.project import PATIENCE_SECONDS
from vnxd.client.status import StatusReport
from vnxd.core.errors import VnxdError
from vnxd.ledger import lines
from vnxd.ui.top.app import Top
from vnxd.ui.top.backend import Backend


def report(world, **more):
    """The status as plain JSON."""
    own = {"daemon": {"running": True, "pid": 7}, "as_of": world.now, "rejected": []}
    return json.loads(json.dumps(own | world.status() | more))


class Watch:
    """Runs `top` on a virtual world. The app sees only what `publish` copied, never a world in mid-step."""

    def __init__(self, world, ledger):
        self.world, self.ledger = world, ledger
        self.screens, self.commands = {}, []
        self.hindrance = None
        self._written = 0
        self.publish()

    def publish(self, **more):
        with self.ledger.open("ab") as file:
            for at, receipt in self.world.ledger[self._written :]:
                self._written += 1
                file.write(lines.encode(receipt, self._written, at, "host", lines.GENESIS) + b"\n")
        self.status, self.asks = report(self.world, **more), self.world.asks()

    def _ask(self):
        return msgspec.convert(self.hindrance() if self.hindrance else self.status, StatusReport)

    def _command(self, request):
        wire = msgspec.to_builtins(request)
        verb, target = wire["verb"], wire["target"]
        self.commands.append((verb, target))
        if verb == "answer":
            refusal = self.world.answer(target, wire["choice"], wire["message"])
        else:
            refusal = self.world.command(verb, target)
        self.world.run(1)
        self.publish()
        if refusal:
            raise VnxdError(refusal)

    async def _screen(self, name):
        if name not in self.screens:
            raise VnxdError(f"tmux: can't find session: {name}")
        return self.screens[name]

    @contextlib.asynccontextmanager
    async def open(self, size=(80, 24), patience_seconds=PATIENCE_SECONDS):
        backend = Backend(
            self._ask, lambda: self.asks, self._command, self._screen, self.commands.append, self.ledger
        )
        self.app = Top(backend, poll_seconds=0.05, patience_seconds=patience_seconds)
        async with self.app.run_test(size=size) as self.pilot:
            await self.sees("STATE")
            yield self

    def strips(self):
        return self.app.screen._compositor.render_strips()

    def text(self):
        return "\n".join(strip.text for strip in self.strips())

    def row(self, name):
        return next(line for line in self.text().split("\n") if line[1:].startswith(f"{name} "))

    async def sees(self, *phrases):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not all(phrase in self.text() for phrase in phrases):
            assert time.monotonic() < deadline, f"waited in vain for {phrases}\n{self.text()}"
            await asyncio.sleep(0.02)

    async def press(self, *keys):
        await self.pilot.press(*keys)
