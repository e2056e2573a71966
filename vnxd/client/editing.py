"""Changing a dispatch that has not started."""

from msgspec.structs import replace

from vnxd.client.connection import ask
from vnxd.client.intake import await_intake
from vnxd.core.errors import VnxdError
from vnxd.core.model.status import QueueEntry
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.host.requests import Edit, GetStatus
from vnxd.queue import revisions
from vnxd.queue.formats import MAX_FILE_BYTES


def instruction(home: Home, dispatch_id: str) -> str:
    """Return the text of a dispatch that can still be edited."""
    await_intake(home, dispatch_id)
    ask(home, Edit(dispatch_id))  # It changes nothing, and is refused as a change would be.
    return files.read_text(home.instruction(dispatch_id))


def edit(home: Home, change: Edit, text: str | None = None) -> None:
    """Make the change, and with `text` replace the instruction. All of it is made, or none."""
    name = change.dispatch_id
    for each in (name, *(change.after or ()), *change.add_after):
        await_intake(home, each)
    if text is None or "/" in name or not home.instruction(name).exists():
        ask(home, change)
        return
    if not text.strip():
        raise VnxdError(f"cannot edit {name}: the new text is empty; `vnxd cancel {name}` ends it")
    if len(text.encode()) > MAX_FILE_BYTES:
        raise VnxdError(f"cannot edit {name}: the new text is over {MAX_FILE_BYTES >> 20} MiB")
    digest = revisions.store(home, name, text.strip())
    try:
        ask(home, replace(change, text_sha256=digest))
    except VnxdError as error:
        raise VnxdError(f"{error}\nYour text is kept in {home.revision(name, digest)}") from None


def waiting(home: Home) -> dict[str, QueueEntry]:
    return {each.dispatch_id: each for each in ask(home, GetStatus()).queue}
