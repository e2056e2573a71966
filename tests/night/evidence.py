"""What the night is judged by: git, the API's log, and the notes of the check and of the test itself."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tests.support.git import git
from vnxd.sim import model
from vnxd.sim.model import Reply

LANDED = "vnxd-landed/main"
_DIRECTORY = re.compile(r"(?:working directory: |<cwd>|Directories:\*\*\\n +- )/[^\s<\\]*/worktrees/(\w+)")
_OPENING = re.compile(r"\[vnxd #\d+:")


def worker(raw):
    """Name the worktree that a CLI gives as its directory in a request."""
    return _DIRECTORY.search(raw)[1]


@dataclass(frozen=True)
class Request:
    at: float
    provider: str
    worker: str
    session: str
    dispatch: str
    """A task's id, or that of its repair or review, or `chat` between tasks."""
    prompt: str
    """What the model was told since its last reply, by a prompt or by a tool."""
    reply: Reply
    usage: dict

    @classmethod
    def of(cls, exchange, chats):
        """Read an exchange. `chats` maps prompts to sessions for Gemini, whose requests name none."""
        messages = exchange.messages
        opening = [found[0] for each in messages if (found := _OPENING.match(each.text))][-1:]
        replied = max((at for at, each in enumerate(messages) if each.kind == "assistant"), default=-1)
        return cls(
            exchange.at,
            exchange.provider,
            worker(exchange.raw),
            exchange.session_id or chats.get(*opening),
            model.Conversation(messages).script.id,
            "\n".join(each.text for each in messages[replied + 1 :]),
            exchange.reply,
            exchange.usage,
        )


@dataclass(frozen=True)
class Span:
    began: float
    ended: float
    who: str = ""
    dispatch: str = ""


@dataclass(frozen=True)
class Move:
    at: int
    commit: str
    files: frozenset


@dataclass(frozen=True)
class Evidence:
    tasks: dict
    root: Path
    park_after: float
    began: float
    ended: float
    moves: list
    """Each place of the landed branch, oldest first."""
    requests: list
    checks: list
    """Each run of the check. Its `who` is the terminal."""
    outages: list
    """When the daemon was dead, or provider `who` was out of quota."""
    listed: set
    """The dispatches that `vnxd asks` has, or `vnxd list` as failed. This and `spend` are vnxd's claims."""
    spend: dict
    """The ledger's tokens for each session."""

    def landed_at(self, name):
        return next((each.at for each in self.moves if self.tasks[name].files[0] in each.files), None)


def gemini_chats(user):
    """Find the session in which Gemini's own log has each prompt."""
    sessions = {}
    for path in user.glob(".gemini/tmp/*/chats/*.jsonl"):
        header, _, rest = path.read_text().partition("\n")
        sessions |= dict.fromkeys(_OPENING.findall(rest), json.loads(header)["sessionId"])
    return sessions


def files(root, commit):
    return frozenset(git(root, "ls-tree", "-r", "--name-only", commit, check=False).split("\n"))


def moves(root):
    reflog = git(root, "log", "--walk-reflogs", "--date=unix", "--format=%gd %H", LANDED, check=False)
    found = re.findall(r"\{(\d+)\} (\w+)", reflog)
    return [Move(int(at), commit, files(root, commit)) for at, commit in reversed(found)]
