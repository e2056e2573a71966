"""Taking a file in, so that a crash at any point neither loses nor doubles it.

1. `claim` moves the file to `intake/<claim>/`, where no one else will change it.
2. `examine` stores its instruction and proposes a receipt. Run again, it proposes the same one.
3. The core records the receipt, unless it has already recorded this claim.
4. `put_away` moves the file to its last place.
"""

import hashlib
import itertools
import os
import secrets
import shutil
import time
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from vnxd.core.reasons import Rejection
from vnxd.core.receipts import DispatchQueued, DispatchRejected, DispatchShared, Predecessor
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.queue import formats, scan
from vnxd.queue.fields import BadDispatch, Draft
from vnxd.queue.validator import DispatchValidator, ResolvedFields

TITLE_CHARACTERS = 80
_BOOTED_NS = time.time_ns() - time.monotonic_ns()
"""Claims are taken in the order of their names, so those must not follow a clock that is set back."""
Proposal = DispatchQueued | DispatchRejected | DispatchShared


def claim(home: Home, path: Path) -> Path | None:
    """Move a file out of the queue and return its new path, or None if it has gone or changed meanwhile."""
    directory = home.intake / f"{_BOOTED_NS + time.monotonic_ns():x}{secrets.token_hex(2)}"
    directory.mkdir(parents=True)
    try:
        if scan.is_settled(path, time.time()):
            return path.rename(directory / path.name)
    except FileNotFoundError:
        pass
    except OSError:
        directory.rmdir()
        raise
    directory.rmdir()
    return None


def claimed_files(home: Home) -> list[Path]:
    """List the files that were claimed and not put away, the oldest first."""
    found = []
    for directory in sorted(home.intake.glob("*/")):
        if claimed := next(directory.iterdir(), None):
            found.append(claimed)
        else:
            directory.rmdir()
    return found


def examine(
    home: Home, claimed: Path, validator: DispatchValidator, open_ids: Collection[str], room: int
) -> list[Proposal]:
    """Propose the receipts for a claimed file.

    A file is accepted whole or refused whole. `room` is how many more dispatches the queue may hold.
    """
    token, source, stem = claimed.parent.name, text.visible(claimed.name), scan.stem(claimed)
    drafts: list[Draft] = []
    ids: list[str] = []
    try:
        drafts = scan.load(claimed)
        specs = [validator.resolve(draft) for draft in drafts]
        for spec in specs:
            validator.check(spec)
        if len(drafts) > room:
            raise BadDispatch(
                Rejection.QUEUE_FULL, "the queue is full; drop it again later, or raise limits.queue_depth"
            )
        claims = [f"{token}.{number}" if number else token for number in range(len(drafts))]
        for draft, own_claim in zip(drafts, claims, strict=True):
            ids.append(reserve(home, draft.id or stem, own_claim, draft.id is not None, open_ids))
    except BadDispatch as error:
        for directory in (home.dispatches / each for each in ids if not home.instruction(each).exists()):
            shutil.rmtree(directory)
        rejected = DispatchRejected(
            dispatch_id=drafts[0].id if len(drafts) == 1 and error.code is not Rejection.DUPLICATE else None,
            reason=error.code,
            detail=text.one_line(str(error), 500),
            claim=token,
            source=source,
            rejected_path=text.visible(str(_rejected_path(home, claimed))),
        )
        return [rejected]
    return [
        _accept(home, draft, queued(dispatch_id, draft, spec, claim=own, source=source, stem=stem))
        for dispatch_id, draft, spec, own in zip(ids, drafts, specs, claims, strict=True)
    ]


def _accept(home: Home, draft: Draft, receipt: DispatchQueued) -> Proposal:
    files.write(home.instruction(receipt.dispatch_id), draft.instruction)
    if not receipt.shared:
        return receipt
    # Whoever runs it fills in the other defaults.
    fields = draft.fields | {"priority": receipt.priority, "hold": receipt.hold, "shared": True}
    own = replace(draft, id=receipt.dispatch_id, fields=fields)
    files.write(home.shared(receipt.dispatch_id), formats.render(own))
    return DispatchShared(
        dispatch_id=receipt.dispatch_id,
        claim=receipt.claim,
        source=receipt.source,
        title=receipt.title,
        body_sha256=receipt.body_sha256,
        priority=receipt.priority,
    )


def queued(
    dispatch_id: str, draft: Draft, spec: ResolvedFields, *, claim: str, source: str, stem: str
) -> DispatchQueued:
    """Build the receipt that queues a draft."""
    return DispatchQueued(
        dispatch_id=dispatch_id,
        claim=claim,
        source=source,
        stem=None if stem == dispatch_id else stem,
        title=title(draft.instruction),
        body_sha256=hashlib.sha256(draft.instruction.encode()).hexdigest(),
        timeout_seconds=spec.timeout or None,
        predecessors=tuple(Predecessor(name=name, state="unknown") for name in spec.after),
        checks=tuple(spec.checks),
        group=spec.group,
        advisory=spec.advisory,
        metadata=spec.metadata,
        priority=spec.priority,
        terminal=spec.terminal,
        pin=spec.pin,
        type=spec.type,
        stakes=spec.stakes,
        role=spec.role,
        fixes=spec.fixes,
        lane=spec.lane,
        provider=spec.provider,
        model=spec.model,
        hold=spec.hold,
        not_before=spec.not_before,
        fresh=spec.fresh,
        retries=spec.retries,
        shared=spec.shared,
        base=spec.base,
        fork=spec.fork,
    )


def title(instruction: str) -> str:
    lines = (line.strip(" \t#-*") for line in instruction[:4000].splitlines())
    return text.one_line(next(filter(None, lines), ""), TITLE_CHARACTERS)


def reserve(home: Home, wanted: str, token: str, explicit: bool, open_ids: Collection[str]) -> str:
    """Reserve a dispatch id and return it, numbered if it is taken and was not `explicit`.

    An id is taken while its directory exists. The claim inside tells a duplicate from a second try.
    """
    for number in itertools.count(1):
        dispatch_id = wanted if number == 1 else f"{wanted}-{number}"
        directory = home.dispatches / dispatch_id
        owner = files.read_text(directory / ".claim")
        if owner == token:
            return dispatch_id
        if not owner and not (directory / "instruction.md").exists() and dispatch_id not in open_ids:
            directory.mkdir(parents=True, exist_ok=True)
            files.write(directory / ".claim", token)
            files.sync(home.dispatches)
            return dispatch_id
        if explicit:
            break
    raise BadDispatch(
        Rejection.DUPLICATE, f"a dispatch with the id {wanted} is already known; give this one another"
    )


def _rejected_path(home: Home, claimed: Path) -> Path:
    name = os.fsdecode(os.fsencode(claimed.name)[-200:])
    path = files.unused(home.rejected / name)
    return path.with_name(f"{claimed.parent.name}-{name}") if name.endswith(".reason") else path


def put_away(home: Home, claimed: Path, receipts: list[Proposal]) -> None:
    first, name = receipts[0], "original" + ("" if claimed.is_dir() else text.visible(claimed.suffix)[:16])
    if isinstance(first, DispatchRejected):
        home.rejected.mkdir(exist_ok=True)
        target = _rejected_path(home, claimed)
        files.write(target.with_name(f"{target.name}.reason"), f"{first.source}: {first.detail}\n")
    else:
        target = home.dispatches / first.dispatch_id / name
        for other in receipts[1:]:
            shutil.copyfile(claimed, home.dispatches / str(other.dispatch_id) / name)
    for each in (each for each in receipts if isinstance(each, DispatchShared)):
        home.outbox.mkdir(mode=0o700, exist_ok=True)
        files.write(home.outbox / each.claim, each.dispatch_id)
    shutil.move(claimed, target)
    claimed.parent.rmdir()
