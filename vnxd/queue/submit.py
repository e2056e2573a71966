"""Writing dispatches into the queue directory, each under an id that nothing else has."""

import contextlib
import os
import re
import secrets
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vnxd.core.errors import VnxdError
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.queue import fields, formats, scan
from vnxd.queue.fields import BadDispatch, Draft

_STEP_NS = 1000
_TICK_SECONDS = 0.0005
_FEW_IDS = 100


class Submission(NamedTuple):
    draft: Draft
    stem: str | None
    """Of the file that it was read from."""


def submit(home: Home, submissions: Sequence[Submission], is_shared: Callable[[str], bool]) -> Iterator[str]:
    """Queue the dispatches, and yield each id once its file is written. One taken id refuses them all.

    The lock keeps two callers from choosing the same id. `is_shared` asks the cluster about an id.
    """
    with files.locked(home.dispatches):
        ids = _choose_ids(home, submissions, is_shared)
        renamed = {each.stem: name for each, name in zip(submissions, ids, strict=True) if each.stem}
        contents = [_content(each, name, renamed) for each, name in zip(submissions, ids, strict=True)]
        for name, content in zip(ids, contents, strict=True):
            files.write(home.queue / f"{name}.md", content)
            yield name


def _content(submission: Submission, dispatch_id: str, renamed: dict[str, str]) -> bytes:
    """Render the queue's file. Where `after` names another file of this call, it gets that file's id."""

    def bound(name: str) -> str:
        stem = re.sub(r"\.(md|txt|json|ya?ml)$", "", name)
        return name if stem == submission.stem or name in renamed.values() else renamed.get(stem, name)

    draft = replace(submission.draft, id=dispatch_id)
    if after := draft.fields.get("after"):
        draft = replace(draft, fields=draft.fields | {"after": [bound(name) for name in after]})
    return content(draft)


def content(draft: Draft) -> bytes:
    """Render a draft that has its id as a file for the queue."""
    rendered = formats.render(draft).encode(errors="surrogateescape")
    if len(rendered) > formats.MAX_FILE_BYTES:
        raise VnxdError(
            f"cannot queue {draft.id}: with its fields it is over {formats.MAX_FILE_BYTES >> 20} MiB; "
            "have the dispatch name a file to read"
        )
    return rendered


def write_all(home: Home, contents: Mapping[str, bytes]) -> None:
    """Put these files into the queue, by their ids and in their order. A full disk leaves none there."""
    with tempfile.TemporaryDirectory(dir=home.queue, prefix=".") as staging:
        last_ns = max((scan.arrival_ns(status) for _, status in scan.candidates(home.queue)), default=0)
        set_back = last_ns > time.time_ns()
        for number, (name, data) in enumerate(contents.items(), 1):
            files.write(Path(staging, name), data)
            if set_back:  # They must still come after the files that are waiting.
                os.utime(Path(staging, name), ns=(last_ns, last_ns + number * _STEP_NS))
        latest = (0, "")
        for name in contents:
            path = Path(staging, name).rename(home.queue / f"{name}.md")
            # Files are taken in the order of their change times, and that clock ticks only now and then.
            with contextlib.suppress(FileNotFoundError):
                while (place := (scan.arrival_ns(path.stat()), path.name)) < latest and place[0] == latest[0]:
                    time.sleep(_TICK_SECONDS)
                    os.utime(path)
                latest = place
    files.sync(home.queue)


def taken(home: Home, names: set[str], is_shared: Callable[[str], bool]) -> set[str]:
    """Return those of the ids that a dispatch has, or a file that is waiting to be one."""
    found = names & _waiting_ids(home, names)
    return found | {name for name in names - found if (home.dispatches / name).exists() or is_shared(name)}


def _choose_ids(home: Home, submissions: Sequence[Submission], is_shared: Callable[[str], bool]) -> list[str]:
    explicit = Counter(each.draft.id for each in submissions if each.draft.id)
    waiting = _waiting_ids(home, {name for each in submissions if (name := each.draft.id or each.stem)})

    def is_taken(name: str) -> bool:
        return name in waiting or (home.dispatches / name).exists() or is_shared(name)

    for name, count in explicit.items():
        if count > 1:
            raise VnxdError(f"cannot queue {count} dispatches with the one id {name}; give each its own")
        if is_taken(name):
            raise VnxdError(f"cannot queue {name}: a dispatch with that id is already known; give it another")
    waiting.update(explicit)
    ids = []
    for submission in submissions:
        ids.append(submission.draft.id or next(each for each in _new_ids(submission) if not is_taken(each)))
        waiting.add(ids[-1])
    return ids


def _new_ids(submission: Submission) -> Iterator[str]:
    if submission.stem:
        yield submission.stem
    opening = "-".join(re.findall(r"\w+", submission.draft.instruction[:200].lower())[:4])[:32]
    while True:
        yield f"{fields.id_from(submission.stem or opening)}-{secrets.token_hex(2)}"


def _waiting_ids(home: Home, wanted: Collection[str]) -> set[str]:
    """Return the stems of the files that the daemon has yet to record, and the `wanted` ids inside them.

    It looks in the order that a file moves, so that one in motion is not missed.
    """
    found: set[str] = set()
    for path, _ in scan.candidates(home.queue):
        found |= _ids_of(path, wanted)
    for directory in home.intake.glob("*/"):
        for path, _ in scan.candidates(directory):
            found |= _ids_of(path, wanted)
    return found


def _ids_of(path: Path, wanted: Collection[str]) -> set[str]:
    found = {path.stem, scan.stem(path)}
    with contextlib.suppress(BadDispatch, OSError, ValueError):
        # Parsing takes far longer than reading, and thousands of files may be waiting.
        whole = text.decode(scan.read(path)) if 0 < len(wanted) < _FEW_IDS and not path.is_dir() else None
        if wanted and (whole is None or any(name in whole for name in wanted)):
            found.update(draft.id for draft in scan.load(path) if draft.id)
    return found
