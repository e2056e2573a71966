"""Turning a request to edit a dispatch into the core's input."""

from vnxd.core import inputs
from vnxd.core.errors import VnxdError
from vnxd.core.model.actor import Actor
from vnxd.daemon.loop import Loop
from vnxd.host.paths import Home
from vnxd.host.replies import Outcome
from vnxd.host.requests import Edit
from vnxd.ledger.archive import Archive
from vnxd.queue import revisions


async def answer(home: Home, loop: Loop, request: Edit, actor: Actor) -> Outcome:
    name, digest = request.dispatch_id, request.text_sha256

    def edited(archive: Archive) -> inputs.Edited:
        return inputs.Edited(
            dispatch_id=name,
            priority=request.priority,
            after=None if request.after is None else tuple(map(archive.look_up, request.after)),
            add_after=tuple(map(archive.look_up, request.add_after)),
            remove_after=request.remove_after,
            hold=request.hold,
            text=revisions.load(home, name, digest) if digest else None,
            actor=actor,
        )

    try:
        return Outcome((await loop.consult(edited)).refusal)
    except VnxdError as error:
        return Outcome(str(error))
