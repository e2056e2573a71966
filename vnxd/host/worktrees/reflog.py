"""Reading from git's logs where an agent went in a worktree, and what it committed or stashed."""

import re
import time
from pathlib import Path

from vnxd.host import files, git

_MARK = "vnxd: a dispatch begins"
_ENTRY = re.compile(r"^(\w+) (\w+) [^\t\n]* (\d+) [-+]\d+\t?(.*)$", re.M)
_ONLY_MOVES = re.compile(r"(checkout|reset|[Bb]ranch):|[^:]*(\((start|abort|finish)\):|: [Ff]ast-forward$)")


def mark(git_dir: Path, head: str) -> None:
    """Write into HEAD's log that a dispatch begins. Git adds to a log that exists, whatever its settings."""
    (git_dir / "logs").mkdir(exist_ok=True)
    with (git_dir / "logs/HEAD").open("a") as log:
        log.write(f"{head} {head} vnxd <vnxd@localhost> {int(time.time())} +0000\t{_MARK}\n")


class Reflog:
    """Holds the moves of a worktree's HEAD since its dispatch began."""

    def __init__(self, worktree: Path) -> None:
        self._root = worktree
        entries = _ENTRY.findall(files.read_text(git.directory_of(worktree) / "logs/HEAD"))
        first = max((at for at, entry in enumerate(entries) if entry[3] == _MARK), default=0)
        self._began = int(entries[first][2]) if entries else 0
        self._moves: list[tuple[str, str, str]] = [(old, new, why) for old, new, _, why in entries[first:]]
        self.visited = [new for _, new, _ in self._moves if new.strip("0")]
        self.made = {new for old, new, why in self._moves if old != new and not _ONLY_MOVES.match(why)}

    def left_behind(self) -> list[str]:
        """List the commits made here that a checkout left. One that was amended or reset away is unwanted."""
        departures = {old: why for old, new, why in self._moves if old != new}
        return [old for old, why in departures.items() if old in self.made and why.startswith("checkout:")]

    def stashes(self, branch: str) -> list[str]:
        """List the stashes made here. All checkouts share one list, but each entry names its branch."""
        names = {branch, *(why.split()[-1] for _, _, why in self._moves if why.startswith("checkout:"))}
        names |= {"(no branch)"} if len(names) > 1 else set()
        listing = git.run(self._root, "stash", "list", "--format=%H %ct %P%x09%s")
        found = re.findall(r"^(\w+) (\d+) (\w+) [\w ]+\t(?:WIP on|On) ([^:\n]+):", listing, re.M)
        return [
            stash
            for stash, second, parent, name in found
            if int(second) >= self._began and parent in self.visited and name in names
        ]
