"""Remembering which commits a branch holds, so that a long-lived process walks back to each only once.

Git has to walk from the tip to a commit's own age to say, which takes long for old work.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from vnxd.host import git
from vnxd.host.landing import tips


class _Known(NamedTuple):
    tip: str
    holds: dict[str, bool]
    """Whether that tip holds each commit. This never changes, so threads can share it without a lock."""


_known: dict[tuple[Path, str], _Known] = {}


def held_by(repository: Path, ref: str, commits: Collection[str]) -> set[str]:
    """Return those of the commits that the ref has in its history. A missing ref has none."""
    if not (tip := tips.objects(repository, [ref]).get(ref)):
        return set()
    known = _known[repository, ref] = _moved(repository, _known.get((repository, ref)), tip)
    new = [each for each in commits if each not in known.holds]
    held = tips.held_by(repository, tip, new)
    known.holds.update({each: each in held for each in new})
    return {each for each in commits if known.holds[each]}


def _moved(repository: Path, earlier: _Known | None, tip: str) -> _Known:
    """Carry what was known over to this tip. If the branch was rewound or rewritten, nothing is left."""
    if not (earlier and tips.holds(repository, tip, earlier.tip)):
        return _Known(tip, {})
    if earlier.tip == tip:
        return earlier
    gained = git.run(repository, "rev-list", tip, f"^{earlier.tip}", "--").split()
    return _Known(tip, earlier.holds | dict.fromkeys(gained, True))
