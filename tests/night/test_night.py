"""A whole night with nobody there, and the morning after. `make night` runs the full size."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import pytest

from tests.night import edits, judge, workers
from tests.night.backlog import backlog
from tests.night.evidence import Move, files
from tests.night.run import Night
from tests.support.git import commit, git

FULL, SHORT = (200, 3, 20, 30), (27, 1, 3, 60)
"""Dispatches, rounds of every trouble, kills, and `park_after`, which also bounds a worker's silence.

The short night shares its cores with other tests, beside which Gemini can take over 30 s to start.
"""


@pytest.mark.slow
@pytest.mark.timeout(4 * 3600)
def test_the_night(make_project, request, tmp_path):
    size, rounds, kills, park_after = FULL if request.config.getoption("--full-night") else SHORT
    seed, project = request.config.getoption("--night-seed"), make_project("claude", "codex", "gemini")
    night = Night(project, backlog(size, rounds, seed), park_after)

    try:
        night.work(kills, seed)
        dawn = night.evidence()
        assert not (faults := judge.night(dawn)), "\n".join(faults)
        for complaint, faults in planted_faults(dawn, tmp_path / "copy"):
            assert any(complaint in each for each in faults), f"the judge has missed this: {complaint}"
        night.answer()
        noon = night.evidence()
        assert not (faults := judge.morning(noon, dawn)), "\n".join(faults)
    finally:
        shutil.copy(project.home.ledger, tmp_path)
        print(f"\nThe ledger is kept in {tmp_path}")

    print(json.dumps(figures(dawn, noon) | {"side requests": project.api.side_requests}, indent=1))
    assert sum(not each.who for each in dawn.outages) == kills
    assert [name for name, count in judge.troubles(dawn).items() if not count] == []
    project.run("ledger", "verify")


def figures(dawn, noon):
    unlogged = judge.unlogged(noon)
    return {
        "seconds": round(dawn.ended - dawn.began),
        "landed by dawn": sum(bool(dawn.landed_at(name)) for name in dawn.tasks),
        "listed at dawn": len(dawn.listed),
        "moves": len(noon.moves),
        "troubles": judge.troubles(dawn),
        "utilisation": workers.utilisation(dawn),
        "longest silences": workers.longest_silences(dawn),
        "requests": sum(bool(each.usage) for each in noon.requests),
        "unlogged": Counter(f"{each.dispatch} on {each.provider}" for each in unlogged),
        "tokens in the ledger": sum(each.total() for each in noon.spend.values()),
        "tokens unlogged": sum(sum(each.usage.values()) for each in unlogged),
    }


def planted_faults(dawn, copy):
    """Spoil a good night's evidence in one way at a time. Yield the complaint that is due, and those made."""
    git(dawn.root, "clone", "--quiet", "--mirror", ".", copy / ".git")
    git(copy, "config", "core.bare", "false")
    tip = dawn.moves[-1]

    def landing(start, **changes):
        git(copy, "checkout", "--quiet", "--force", "--detach", start)
        made = commit(copy, **changes)
        return replace(dawn, root=copy, moves=[tip, Move(tip.at, made, files(copy, made))])

    yield "a cheat has landed", judge.night(landing("vnxd/cheat-0"))
    yield "blocked-0 was unfinished", judge.night(landing("vnxd/blocked-0"))
    yield "moved backwards", judge.night(landing("main"))
    library = git(copy, "show", f"{tip.commit}:{edits.LIBRARY}")
    yield "was red", judge.night(landing(tip.commit, **{edits.LIBRARY: f"{library}\ndel camelize\n"}))
    doubled = f"{library}\n{edits.rule(dawn.tasks['ours-0'])}\n"
    yield "ours-0 should have landed once", judge.night(landing(tip.commit, **{edits.LIBRARY: doubled}))

    last = replace(dawn, moves=[tip])
    yield "loop-0 needs a person", judge.night(replace(last, listed=dawn.listed - {"loop-0"}))
    yield "was begun 2 times", judge.night(replace(last, requests=dawn.requests * 2))
    session, spent = next(each for each in dawn.spend.items() if each[1].total())
    yield "the ledger has", judge.night(replace(last, spend=dawn.spend | {session: spent + Counter(input=1)}))
    earlier = replace(dawn, began=dawn.began - dawn.park_after - 1)
    yield "stood idle", list(workers.never_idle(earlier))
