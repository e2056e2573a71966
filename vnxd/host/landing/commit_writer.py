"""Writing many commits through one git process, as a process for each would double what a merge costs."""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from vnxd.host import git

WriteCommit = Callable[[str, Sequence[str], str], str]
"""Takes a tree, the parents and a message, and returns the commit."""


@contextlib.contextmanager
def commit_writer(directory: Path) -> Iterator[WriteCommit]:
    try:
        who = git.run(directory, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
    except git.GitError:
        who = f"{git.STAND_IN_NAME} <{git.STAND_IN_EMAIL}> {time.strftime('%s %z')}"
    arguments = ("hash-object", "-w", "-t", "commit", "--no-filters", "--stdin-paths")
    with git.conversation(directory, *arguments) as ask, tempfile.NamedTemporaryFile(prefix="vnxd-") as file:

        def write(tree: str, parents: Sequence[str], message: str) -> str:
            header = [
                f"tree {tree}",
                *(f"parent {each}" for each in parents),
                f"author {who}",
                f"committer {who}",
            ]
            Path(file.name).write_bytes(os.fsencode("\n".join([*header, "", message])))
            return ask(file.name)

        yield write
