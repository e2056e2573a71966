"""Writing dispatches into the queue directory, each under an id that nothing else has."""

import contextlib
import re
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vnxd.core.errors import VnxdError
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.queue import fields, formats, scan
from vnxd.queue.fields import BadDispatch, Draft


class Submission(NamedTuple):
    draft: Draft
    stem: str | None
    """Of the file that it was read from."""


def submit(home: Home, submissions: Sequence[Submission], is_shared: Callable[[str], bool]) -> Iterator[str]:
    """Queue the dispatches, and yield each id once its file is written. One taken id refuses them all.

    The lock makes one step of looking for an id and taking it. `is_shared` asks the cluster about an id.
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
    content = formats.render(draft).encode(errors="surrogateescape")
    if len(content) > formats.MAX_FILE_BYTES:
        raise VnxdError(
            f"cannot queue {dispatch_id}: with its fields it is over {formats.MAX_FILE_BYTES >> 20} MiB; "
            "have the dispatch name a file to read"
        )
    return content


def _choose_ids(home: Home, submissions: Sequence[Submission], is_shared: Callable[[str], bool]) -> list[str]:
    explicit = Counter(each.draft.id for each in submissions if each.draft.id)
    waiting = _waiting_ids(home, {name for each in submissions if (name := each.draft.id or each.stem)})

    def taken(name: str) -> bool:
        return name in waiting or (home.dispatches / name).exists() or is_shared(name)

    for name, count in explicit.items():
        if count > 1:
            raise VnxdError(f"cannot queue {count} dispatches with the one id {name}; give each its own")
        if taken(name):
            raise VnxdError(f"cannot queue {name}: a dispatch with that id is already known")
    waiting.update(explicit)
    ids = []
    for submission in submissions:
        ids.append(submission.draft.id or next(each for each in _new_ids(submission) if not taken(each)))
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
        content = text.decode(scan.read(path)) if wanted and not path.is_dir() else None
        if wanted and (content is None or any(name in content for name in wanted)):
            found.update(draft.id for draft in scan.load(path) if draft.id)
    return found
