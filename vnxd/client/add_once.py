"""Queueing a dispatch's JSON so that a caller who has lost the reply can send it again."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vnxd.client.add import Checked, Notify, enqueue, fleet_validator
from vnxd.core.errors import VnxdError
from vnxd.core.reasons import Rejection
from vnxd.host.paths import Home
from vnxd.queue import formats, scan
from vnxd.queue.fields import BadDispatch, Draft
from vnxd.queue.submit import Submission


class Added(NamedTuple):
    dispatch_id: str
    is_new: bool


def add_once(home: Home, document: bytes, config: Path | None, notify: Notify) -> Added:
    """Queue a dispatch, unless this very one is known under its id.

    Raise `BadDispatch` if it is not valid, and `VnxdError` if another has its id.
    """
    draft, *others = formats.parse("dispatch.json", document)
    if others:
        raise BadDispatch(Rejection.BAD_FIELD, "it holds several dispatches; send one at a time")
    validator, ids = fleet_validator(home, config, None, notify), list[str]()
    validator.check(resolved := validator.resolve(draft))
    try:
        enqueue(home, [Checked(Submission(draft, None), resolved.shared)], ids.extend, notify)
    except VnxdError:
        if draft.id and _is_known(home, draft):
            return Added(draft.id, is_new=False)
        raise
    return Added(ids[0], is_new=True)


def _is_known(home: Home, draft: Draft) -> bool:
    [as_stored] = formats.parse("", formats.render(draft).encode())
    for path in _files_of(home, str(draft.id)):
        with contextlib.suppress(BadDispatch, OSError):
            if any(each in (draft, as_stored) for each in scan.load(path)):
                return True
    return False


def _files_of(home: Home, dispatch_id: str) -> Iterator[Path]:
    """Yield where a dispatch's file may be, in the order that it moves, so as not to miss one in motion."""
    yield home.queue / f"{dispatch_id}.md"
    yield from (each / f"{dispatch_id}.md" for each in home.intake.glob("*/"))
    yield from (home.dispatches / dispatch_id).glob("original*")
