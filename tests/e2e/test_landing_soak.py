"""The merge queue on real git, while its daemon is killed at random. `make soak` runs the full size."""

import json
import random
import time
from collections import Counter

import pytest

from tests.support.git import commit, git, repository

LANDED = "vnxd-landed/main"
RIVALS = {"left": "right", "right": "left"}
CHECK = """
for left in left-*.log; do
    test ! -e "$left" || test ! -e "right-${{left#left-}}" || exit 1
done
export GIT_INDEX_FILE="{scratch}/index-$$"
git add --all && git write-tree >> {scratch}/passed && rm "$GIT_INDEX_FILE"
"""
"""It fails on a wave's `left` and `right` together, and else notes the tree of the very files that it saw."""


def wave(number):
    """Return each dispatch's file and header: a red pair, two that conflict, and one after another."""
    return {
        f"left-{number}": (f"left-{number}", {}),
        f"right-{number}": (f"right-{number}", {}),
        f"ours-{number}": (f"shared-{number}", {}),
        f"theirs-{number}": (f"shared-{number}", {}),
        f"first-{number}": (f"chain-{number}", {}),
        f"second-{number}": (f"chain-{number}", {"after": f"first-{number}"}),
    }


class Soak:
    def __init__(self, project, kills_a_wave):
        self.project, self.kills_a_wave, self.dice = project, kills_a_wave, random.Random(1)
        self.logs, self.own_commits = {}, []

    def _news(self):
        """Count the merge queue's receipts and the endings, without decoding the ledger."""
        ledger = self.project.home.ledger.read_bytes()
        return ledger.count(b'"event_type":"land'), ledger.count(b'"final":true')

    def run_wave(self, number):
        project, seen = self.project, self._news()[0]
        for name, (log, fields) in wave(number).items():
            self.logs[name] = f"{log}.log"
            project.drop(name, f"sim: steps=1 tokens=100 pace=0.5 log={log}", **fields)
        for kill in range(self.kills_a_wave):
            wanted = seen + self.dice.randint(1, 8)
            project.until(lambda wanted=wanted: self._news()[0] >= wanted or self._at_rest())
            if not kill:
                self.own_commits.append(commit(project.root, **{f"mine-{number}": "mine\n"}))
            time.sleep(self.dice.random() * 0.1)  # So that the kill falls anywhere.
            project.kill()
            seen = self._news()[0]
            project.start(ready=False)
        project.until(self._all_ended)

    def _all_ended(self):
        return self._news()[1] >= len(self.logs)

    def _at_rest(self):
        return self._all_ended() and all(
            it["needs_person"] for it in self.project.status()["landing"]["queue"]
        )

    def check_moves(self):
        """Each move was forward, and to a tree that the check has passed."""
        root, passed = self.project.root, set((self.project.scratch / "passed").read_text().split())
        moves = [
            it.split() for it in git(root, "log", "--walk-reflogs", "--format=%H %T", LANDED).split("\n")
        ]
        assert [tree for _, tree in moves if tree not in passed] == []
        assert git(root, "rev-list", *(at for at, _ in moves), f"^{LANDED}") == ""
        return len(moves)

    def check_work(self, waited):
        """Each piece of work has landed once, or is held on its own branch as one of a red pair."""
        project, root = self.project, self.project.root
        endings = project.receipts("dispatch_completed")
        completed = {each["dispatch_id"]: each["commit"] for each in endings}
        assert git(root, "rev-parse", *(each["branch"] for each in endings)).split() == [*completed.values()]
        landed = Counter(each.get("dispatch_id") for each in project.receipts("landing_completed"))
        del landed[None]
        trailers = "--format=%(trailers:key=Vnxd-Dispatch,valueonly)"
        merges = Counter(git(root, "log", "--merges", "--grep=^Vnxd-Commit: ", trailers, LANDED).split())
        assert merges == landed == Counter(set(landed))
        assert git(root, "rev-list", *self.own_commits, *map(completed.get, landed), f"^{LANDED}") == ""
        held = {each["dispatch_id"] for each in waited if each["landing"] == "held"}
        assert held == completed.keys() - landed.keys()
        for name, log in self.logs.items():
            times = git(root, "show", f"{LANDED}:{log}", check=False).count(f"step 1 of {name},")
            assert times == landed[name], name
            if not times:
                side, number = name.split("-")
                assert f"{RIVALS[side]}-{number}" in landed
        project.run("ledger", "verify")


@pytest.mark.slow
@pytest.mark.timeout(4 * 3600)
def test_the_landed_branch_stays_checked_and_whole(simulated, request):
    waves, kills_a_wave = (20, 3) if request.config.getoption("--full-soak") else (1, 3)
    project, began = simulated, time.monotonic()
    checks = {"tests": {"command": CHECK.format(scratch=project.scratch)}}
    project.configure(4, checks=checks, dispatch={"checks": ["tests"]}, land={"auto": True, "repairs": 2})
    repository(project.root)
    soak = Soak(project.start(), kills_a_wave)

    for number in range(waves):
        soak.run_wave(number)
    waited = json.loads(project.run("wait", "--json", *soak.logs, expect=1).stdout)
    project.run("land", "--apply")

    moves = soak.check_moves()
    soak.check_work(waited)
    assert git(project.root, "rev-parse", "main") == git(project.root, "rev-parse", LANDED)
    counts = Counter(project.events())
    troubles = Counter(each["reason"] for each in project.receipts("landing_repair_requested"))
    shown = ("dispatch_completed", "dispatch_failed", "landing_repaired", "landing_held", "daemon_started")
    figures = {each: counts[each] for each in shown} | troubles
    print(json.dumps(figures | {"moves": moves, "seconds": round(time.monotonic() - began)}))
    assert counts["daemon_started"] == waves * kills_a_wave + 1
    assert troubles.keys() == {"merge_conflict", "check_failed"}
