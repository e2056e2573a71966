"""The versions of an edited dispatch's instruction. Each is kept, under its digest."""

import hashlib

from vnxd.core.errors import VnxdError
from vnxd.core.inputs import NewText
from vnxd.host import files
from vnxd.host.paths import Home
from vnxd.queue import intake


def _digest(instruction: str) -> str:
    return hashlib.sha256(instruction.encode()).hexdigest()


def store(home: Home, dispatch_id: str, instruction: str) -> str:
    """Keep a version, and return its digest."""
    path = home.revision(dispatch_id, digest := _digest(instruction))
    path.parent.mkdir(exist_ok=True)
    files.write(path, instruction)
    return digest


def load(home: Home, dispatch_id: str, digest: str) -> NewText:
    instruction = files.read_text(path := home.revision(dispatch_id, digest))
    if _digest(instruction) != digest:
        raise VnxdError(f"cannot edit {dispatch_id}: {path} is missing or has changed; try again")
    return NewText(instruction, intake.title(instruction), digest)


def replace(home: Home, dispatch_id: str, instruction: str) -> None:
    """Make this the dispatch's instruction, and keep the one that it replaces."""
    store(home, dispatch_id, files.read_text(home.instruction(dispatch_id)))
    files.write(home.instruction(dispatch_id), instruction)
