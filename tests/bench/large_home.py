"""A project with a long past: a real repository, and the ledger of the dispatches that made its history.

`python -m tests.bench.large_home ROOT HOME [DISPATCHES]` makes one to look at.
"""

import random
import subprocess
import sys
import time
import uuid
from pathlib import Path

from vnxd.core import receipts as r
from vnxd.core.model.values import Usage
from vnxd.core.reasons import Cause
from vnxd.ledger import lines

SECONDS_APART = 200
VERBS = ("Fix", "Test", "Document", "Speed up", "Simplify", "Add retries to")
NOUNS = ("the login form", "invoice rounding", "the CSV export", "search", "password reset e-mails")
FATES = {"landed": 86, "ready": 4, "failed": 6, "unchanged": 4}


def make_history(root, fates):
    """Give each dispatch a commit, and merge those that landed. Return their base, work and merge commits.

    The branches of work that has not landed are kept, as are those of the last 5,000.
    """
    stream, main, marks = [], None, []

    def commit(ref, parents, change):
        mark = len(stream) + 1
        links = "".join(f"{word} :{each}\n" for word, each in zip(("from", "merge"), parents, strict=False))
        stream.append(
            f"commit refs/{ref}\nmark :{mark}\ncommitter A <a@example.com> {1_700_000_000 + mark} +0000\n"
            f"data 5\nwork\n{links}M 644 inline file\ndata {len(change)}\n{change}\n"
        )
        return mark

    main = commit("heads/main", [], "start")
    for number, fate in enumerate(fates):
        kept = fate != "landed" or number >= len(fates) - 5000
        base, ref = main, f"heads/vnxd/job-{number}" if kept else "scratch"
        work = base if fate == "unchanged" else commit(ref, [base], str(number))
        main = commit("heads/main", [base, work], str(number)) if fate == "landed" else main
        marks.append((base, work, main))
    table = root / ".git" / "marks"
    for command, given in (
        (["fast-import", "--quiet", "--force", f"--export-marks={table}"], "".join(stream)),
        (["update-ref", "-d", "refs/scratch"], ""),
        (["branch", "vnxd-landed/main", "main"], ""),
        (["pack-refs", "--all"], ""),
        (["commit-graph", "write", "--reachable"], ""),  # These two are what `git gc` does by itself.
        (["checkout", "-qf", "main"], ""),
    ):
        subprocess.run(["git", "-C", root, *command], input=given, text=True, check=True)
    commits = dict(line.split() for line in table.read_text().splitlines())
    return [tuple(commits[f":{mark}"] for mark in each) for each in marks]


def receipts(number, fate, commits, dice):
    name, (base, work, merge) = f"job-{number}", commits
    own, title = {"dispatch_id": name}, f"{dice.choice(VERBS)} {dice.choice(NOUNS)}"
    tokens, passed = dice.randrange(20_000, 130_000), fate != "failed"
    session = str(uuid.UUID(int=number // 20 * 4 + number % 4))
    there = own | {"terminal": f"T{number % 4 + 1}", "attempt": 1, "session_id": session}
    there |= {"context_tokens": tokens, "context_used_pct": round(tokens / 2000, 1)}
    diff = r.Diff(dice.randrange(1, 9), dice.randrange(300), dice.randrange(90))
    branch, diff = f"vnxd/{name}", r.Diff(0, 0, 0) if fate == "unchanged" else diff
    spec = {"claim": str(number), "source": f"{name}.md", "body_sha256": "0" * 64, "priority": "P1"}
    yield r.DispatchQueued(**own, **spec, title=title, stem=name, checks=("tests",))
    yield r.DispatchAssigned(**there, lane="session")
    yield r.WorkspacePrepared(**there, workspace="/w", branch=branch, base_commit=base, base_branch="main")
    yield r.DispatchStarted(**there, provider="demo", lane="session")
    yield r.DispatchChecking(**there, reported="done")
    run = {"check": "tests", "kind": "quality", "duration_seconds": 9.0, "output_path": "/tests.log"}
    yield (r.CheckPassed if passed else r.CheckFailed)(**there, **run, exit_status=int(not passed))
    yield r.WorkspaceCommitted(**there, branch=branch, commit=work, diff=diff)
    result = {"reported": "done", "verified": passed, "score": float(passed), "final": True}
    result |= {"branch": branch, "base_commit": base, "commit": work, "diff": diff, "provider": "demo"}
    result |= {"token_usage": Usage(900, 4000, tokens * 9), "cost_usd": round(tokens / 150_000, 4)}
    result |= {"duration_seconds": tokens / 200, "rotate_at_tokens": 130_000}
    if not passed:
        why = {"reason": Cause.CHECK_FAILED, "detail": "tests: exit status 1", "failed_checks": ("tests",)}
        yield r.DispatchFailed(**there, **result, **why)
        return
    yield r.DispatchCompleted(**there, **result)
    if fate == "landed":
        yield r.LandingQueued(**own, base_branch="main", title=title, branch=branch, commit=work)
        yield r.LandingCompleted(**own, base_branch="main", commit=merge)


def make(root, ledger, count):
    """Fill an empty repository and an empty ledger. The last dispatch has just ended."""
    dice = random.Random(1)
    fates = dice.choices(list(FATES), FATES.values(), k=count)
    began, seq, previous = time.time() - count * SECONDS_APART, 0, lines.GENESIS
    ledger.parent.mkdir(parents=True, exist_ok=True)
    with ledger.open("wb") as file:
        for number, (fate, commits) in enumerate(zip(fates, make_history(root, fates), strict=True)):
            for step, receipt in enumerate(receipts(number, fate, commits, dice)):
                seq, at = seq + 1, began + number * SECONDS_APART + step
                previous = lines.digest(line := lines.encode(receipt, seq, at, "bench", previous))
                file.write(line + b"\n")
    return seq


if __name__ == "__main__":
    subprocess.run(["git", "init", "-q", "-b", "main", sys.argv[1]], check=True)
    size = int(sys.argv[3]) if sys.argv[3:] else 100_000
    print(make(Path(sys.argv[1]), Path(sys.argv[2], "ledger", "receipts.ndjson"), size), "receipts")
