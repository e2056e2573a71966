"""Checking dispatches and putting them into the queue."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from vnxd import settings
from vnxd.client import shared_queue
from vnxd.client.connection import ask
from vnxd.client.drafts import read_drafts, remarks
from vnxd.client.intake import await_intake
from vnxd.core.errors import VnxdError
from vnxd.host import files, lock, paths
from vnxd.host.paths import Home
from vnxd.host.requests import GetStatus
from vnxd.host.text import visible
from vnxd.queue import formats, scan
from vnxd.queue.fields import BadDispatch
from vnxd.queue.submit import Submission, submit
from vnxd.queue.validator import DispatchValidator

Notify = Callable[[str], None]


class Checked(NamedTuple):
    submission: Submission
    shared: bool


def prepare(
    home: Home,
    sources: Sequence[Path] | str,
    fields: dict[str, Any],
    *,
    dispatch_id: str | None = None,
    config: Path | None = None,
    terminal: str | None = None,
    notify: Notify,
) -> list[Checked]:
    """Read and check the dispatches in some files or in a text. `fields` override their own.

    `terminal` is the one whose agent asks, if any.
    """
    validator, checked = fleet_validator(home, config, terminal, notify), []
    for path in (None,) if isinstance(sources, str) else sources:
        stem = scan.stem(path) if path and str(path) != "-" and (path.is_file() or path.is_dir()) else None
        try:
            for read in read_drafts(path) if path else formats.parse("", os.fsencode(str(sources))):
                draft = replace(read, fields=read.fields | fields, id=dispatch_id or read.id)
                validator.check(resolved := validator.resolve(draft))
                checked.append(Checked(Submission(draft, stem), resolved.shared))
                for remark in remarks(read):
                    notify(f"{path}: {remark}" if stem else remark)
        except BadDispatch as error:
            raise VnxdError(f"cannot queue {path or 'that'}: {visible(str(error))}") from None
    return checked


def enqueue(
    home: Home, checked: Sequence[Checked], queued: Callable[[list[str]], None], notify: Notify
) -> None:
    """Queue the dispatches under ids of their own. `queued` gets the ids, even if the disk fills half way."""
    home.create()
    ids: list[str] = []
    try:
        ids.extend(submit(home, [each.submission for each in checked], lambda name: is_shared(home, name)))
    finally:
        queued(ids)
    for name, each in zip(ids, checked, strict=True):
        if each.shared and lock.holder(home):
            _await_publishing(home, name, notify)
    if not lock.holder(home):
        notify(f"vnxd is not running; the work waits for `vnxd start` in {home.root}.")


def require_watched(home: Home, config: Path | None, given_home: Path | None) -> None:
    """Refuse a home in which no daemon is likely ever to look."""
    if config and not home.is_project() and not given_home and config.resolve().parent != home.root:
        raise VnxdError(
            f"cannot tell which project to queue that for: neither {home.root} nor {config} is in one; "
            "run this in the project, or `vnxd init` to make one here"
        )
    linked = Home((home.root / paths.LINK_NAME).resolve(), home.root)
    if given_home and not home.lock.exists() and lock.holder(linked):
        raise VnxdError(
            f"cannot queue that in {home.path}: the daemon of {home.root} reads {linked.path}; "
            "check --home or VNXD_HOME"
        )


def _await_publishing(home: Home, dispatch_id: str, notify: Notify) -> None:
    """Wait until the shared queue has it, so that the next command finds it on any host."""
    try:
        await_intake(home, dispatch_id)
        shared_queue.look_up(home, dispatch_id)
    except VnxdError as error:
        notify(f"{dispatch_id} will be published later, as {error}")


def fleet_validator(
    home: Home, config: Path | None, terminal: str | None, notify: Notify
) -> DispatchValidator:
    """Return the daemon's rules for a dispatch, as its settings may differ from this shell's.

    Raise if the terminal that asks has to write its handover first.
    """
    validator = DispatchValidator.of(settings.load(home.config(config)), home.root)
    try:
        status = ask(home, GetStatus())
    except VnxdError:
        return validator
    permanent = {each.name: each for each in status.terminals if each.lane == "session"}
    gate = permanent[terminal].gate_path if terminal in permanent else None
    if gate and not files.read_text(Path(gate)):
        raise VnxdError(
            f"this session is due for rotation, and queues no more work until it has written {gate}"
        )
    if set(validator.checks) - set(status.checks):
        notify("The settings have checks that the daemon has not read yet; run `vnxd reload`.")
    unseen = set(status.checks) - set(validator.checks)
    metrics, clustered = {*validator.metrics, *unseen}, bool(status.cluster)
    return DispatchValidator(
        validator.defaults,
        list(permanent),
        status.checks,
        metrics,
        root=home.root,
        clustered=clustered,
        wants_worktrees=validator.wants_worktrees or any(each.worktree for each in status.terminals),
    )


def is_shared(home: Home, dispatch_id: str) -> bool:
    with contextlib.suppress(VnxdError):
        return bool(shared_queue.look_up(home, dispatch_id))
    return False
