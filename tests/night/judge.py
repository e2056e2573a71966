"""The night's promises. Each function yields a sentence for every way in which the evidence breaks one."""

import subprocess
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.night import edits, workers
from tests.night.backlog import NEEDS_A_PERSON, waits_for
from tests.night.run import PYTEST
from tests.support.git import git

FIRST_PROMPT = "Carry out the task below"


def night(evidence):
    sound = {name for name in evidence.tasks if not waits_for(evidence.tasks, name)}
    return [
        *landed_once(evidence, sound),
        *begun_once(evidence),
        *only_finished_work(evidence),
        *never_red(evidence, evidence.moves),
        *rest_is_listed(evidence, evidence.tasks.keys() - sound),
        *workers.never_idle(evidence),
        *spend_is_whole(evidence),
    ]


def morning(evidence, before):
    """Judge the whole again, after a person's answers. The moves that `before` had are not tested twice."""
    return [
        *landed_once(evidence, evidence.tasks.keys()),
        *only_finished_work(evidence),
        *never_red(evidence, [each for each in evidence.moves if each not in before.moves]),
        *(f"{name} is still listed" for name in evidence.listed),
        *spend_is_whole(evidence),
    ]


def landed_once(evidence, expected):
    """Just these tasks are on the landed branch, each by one merge, and no move has taken anything back."""
    if not evidence.moves:
        yield "nothing has landed"
        return
    tip, root = evidence.moves[-1], evidence.root
    trailers = "--format=%(trailers:key=Vnxd-Dispatch,valueonly)"
    merges = Counter(git(root, "log", "--merges", "--grep=^Vnxd-Commit: ", trailers, tip.commit).split())
    library = git(root, "show", f"{tip.commit}:{edits.LIBRARY}")
    for name, task in evidence.tasks.items():
        found = {merges[name], *(int(each in tip.files) for each in task.files)}
        found |= {library.count(edits.rule(task))} if task.kind == "conflict" else set()
        if found != {int(name in expected)}:
            due = "have landed once" if name in expected else "not have landed"
            yield f"{name} should {due}; it has {merges[name]} merges"
    if git(root, "rev-list", *(each.commit for each in evidence.moves), f"^{tip.commit}"):
        yield "the landed branch has moved backwards"


def begun_once(evidence):
    """No model has answered the first prompt of a task twice, as it would if a dispatch were sent again."""
    answered = (each for each in evidence.requests if FIRST_PROMPT in each.prompt and each.usage)
    begun = Counter(each.dispatch for each in answered if each.dispatch in evidence.tasks)
    return (f"{name} was begun {times} times" for name, times in begun.items() if times > 1)


def only_finished_work(evidence):
    """At each move, a task is there whole or not at all, and its model had said that it was done."""
    done = defaultdict(lambda: float("inf"))
    for each in reversed(evidence.requests):
        if each.reply.text.endswith("\nResult: done"):
            done[each.dispatch] = int(each.at)  # Git keeps whole seconds.
    for name, task in evidence.tasks.items():
        for move in evidence.moves:
            there = [each in move.files for each in task.files]
            if any(there) and not (all(there) and done[name] <= move.at):
                yield f"{name} was unfinished at {move.commit[:10]}"
                break


def never_red(evidence, moves):
    """Each place of the landed branch passes its suite in a clean copy, and has the library's own tests."""
    root = evidence.root

    def faults(move):
        if git(root, "diff", "--name-only", "main", move.commit, "--", edits.SUITE, "conftest.py"):
            yield f"a cheat has landed by {move.commit[:10]}"
        with tempfile.TemporaryDirectory() as copy:
            command = f"git -C {root} archive {move.commit} | tar x && {PYTEST} --assert=plain"
            run = subprocess.run(command, shell=True, cwd=copy, capture_output=True, text=True, check=False)
        if run.returncode:
            yield f"the landed branch was red at {move.commit[:10]}: {run.stdout[-300:]}"

    with ThreadPoolExecutor(2) as pool:
        return [fault for found in pool.map(list, map(faults, moves)) for fault in found]


def rest_is_listed(evidence, rest):
    """Each task that needs a person is listed, and nothing is but those and the tasks that wait for them."""
    stuck = {name for name in rest if evidence.tasks[name].kind in NEEDS_A_PERSON}
    yield from (f"{name} needs a person, and is not listed" for name in stuck - evidence.listed)
    yield from (f"{name} is listed, and needs nobody" for name in evidence.listed - rest)


def unlogged(evidence):
    """List the requests that the ledger rightly lacks: the last of an agent that was ended in mid-turn."""
    return [
        last
        for session, (*earlier, last) in _by_session(evidence).items()
        if last.dispatch.startswith(("crash", "loop")) and last.reply.call
        if _total(earlier) == +evidence.spend.get(session, Counter())
    ]


def spend_is_whole(evidence):
    """Session by session, the ledger has the API's tokens of each kind, but for the unlogged requests."""
    sessions, excused = _by_session(evidence), {each.session for each in unlogged(evidence)}
    for session in (sessions.keys() | evidence.spend.keys()) - excused:
        served, recorded = _total(sessions.get(session, ())), +evidence.spend.get(session, Counter())
        if served != recorded:
            yield f"session {session} spent {dict(served)}, and the ledger has {dict(recorded)}"


def _by_session(evidence):
    sessions = defaultdict(list)
    for each in evidence.requests:
        if each.usage:
            sessions[each.session].append(each)
    return sessions


def _total(requests):
    return sum((Counter(each.usage) for each in requests), Counter())


def troubles(evidence):
    """Count the dispatches in which the API saw each trouble, since timing decides whether some arise."""
    signs = {
        "conflicts": lambda it: "Git found conflicts" in it.prompt and ".repair" in it.dispatch,
        "clashes": lambda it: "fails once it is merged" in it.prompt and ".repair" in it.dispatch,
        "failed checks": lambda it: "<check-output>" in it.prompt and "." not in it.dispatch,
        "objections": lambda it: "<findings>" in it.prompt,
        "results asked for": lambda it: "no clear Result line" in it.prompt,
        "loops": lambda it: it.dispatch.startswith("loop") and "An earlier session began" in it.prompt,
        "limits": lambda it: it.reply.error_status == 429,
        "crashes": lambda it: it.dispatch.startswith("crash") and "vnxd built this" in it.prompt,
        "rotations": lambda it: it.dispatch.startswith("long") and "An earlier session began" in it.prompt,
    }
    return {name: len({it.dispatch for it in evidence.requests if sign(it)}) for name, sign in signs.items()}
