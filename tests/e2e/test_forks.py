"""The shipped example of a fork, with its real scoring command, in real tmux and git."""

import json
import re
import shutil
import sys
import tomllib

import pytest

from tests.support.clis import CLIS
from tests.support.git import git, repository
from tests.support.project import REPOSITORY
from vnxd.sim.model import Call, Reply

EXAMPLE = REPOSITORY / "config/fork"
SOLVERS = {
    "by_x": "def solve(t): return sorted(range(60), key=lambda i: t[i])",
    "strips": "def solve(t): return sorted(range(60), key=lambda i: (t[i][0] // 25, t[i][1]))",
    "snake": "def solve(t): return sorted(range(60), key=lambda i: (s := t[i][0] // 25, t[i][1] * (-1)**s))",
    "broken": "def solve(t): return [0]",
    "worse": "def solve(t): return list(range(0, 60, 2)) + list(range(1, 60, 2))",
}
IDEAS = {
    "r0b0": ["by_x"],
    "r1b1": ["worse"],
    "r1b2": ["strips"],
    "r1b3": ["broken"],
    "r2b1": ["snake", "worse"],
    "r2b2": ["by_x"],
    "r2b3": ["strips"],
}
"""What each branch writes, turn by turn."""
REQUEST_TOKENS = 20_100


def example(project, workers=0, top=None, **tables):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    (project.scratch / "bin/python3").symlink_to(sys.executable)
    own = tomllib.loads((EXAMPLE / "vnxd.toml").read_text())
    project.configure(workers, checks=own["checks"], dispatch=own["dispatch"], **tables)
    repository(top or project.root)
    (project.root / "mine.txt").write_text("The user's own, uncommitted.")
    return checkout(project)


def checkout(project):
    return [
        git(project.root, *words.split()) for words in ("status --short --branch", "rev-parse HEAD", "diff")
    ]


def left_clean(project):
    assert len(git(project.root, "worktree", "list").splitlines()) == 1
    assert not list(project.home.path.glob("worktrees/*/"))
    project.until(lambda: not project.tmux("list-sessions"))


def respond(messages):
    """Write the branch's solver again and again until a call is denied. Each command names its branch."""
    name = re.search(r"dispatch tour\.(\w+)", "".join(each.text for each in messages))[1]
    if messages[-1].kind == "error":
        return Reply(20_000, text=f"THOUGHT-OF-{name}")
    turn = sum("There is budget left" in each.text for each in messages)
    solver = SOLVERS[IDEAS[name][min(turn, len(IDEAS[name]) - 1)]]
    command = f"echo '{solver}' > solve.py; touch untracked-{name} # THOUGHT-OF-{name}"
    command += f" {len(messages)}"  # Gemini takes the same command five times for a loop.
    return Reply(20_000, call=Call("Bash", {"command": command}), seconds=0.5)


def chats_of(project):
    """Return each branch's providers and sessions, and assert that no request has another branch's marker."""
    chats = {}
    for exchange in project.api.exchanges:
        name = re.search(r"dispatch tour\.(\w+)", exchange.raw)[1]
        chats.setdefault(name, set()).add((exchange.provider, exchange.session_id))
        assert set(re.findall(r"THOUGHT-OF-(\w+)", exchange.raw)) <= {name}
    return {name: list(each) for name, each in chats.items()}


def kept_to_its_budget(project, done):
    assert project.spent() == project.api.spent() == done["dispatch_usage"]
    assert abs(sum(done["dispatch_usage"].values()) - 1_000_000) <= 2 * REQUEST_TOKENS
    for standing in (each for ended in project.receipts("fork_round_ended") for each in ended["standings"]):
        assert abs(standing["tokens"] - 90_000) <= REQUEST_TOKENS, project.run("show", "tour").stdout


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_two_rounds_on_the_real_claude_code(claude):
    before = example(claude)
    claude.api.respond = respond
    claude.start(ready=False)
    task = (EXAMPLE / "tour.md").read_text().replace("2M", "1000k").replace("branches: 4", "branches: 3")
    (claude.root / ".vnxd/queue/tour.md").write_text(
        task.replace("[33, 66]", "[10, 55]").replace("pct: 6", "pct: 9")
    )

    for count in (1, 2):
        claude.receipt("fork_round_ended", count)
    done = claude.receipt(None, final=True)

    first, second = claude.receipts("fork_round_ended")
    assert (first["winner"], second["winner"]) == ("tour.r1b2", "tour.r2b1")
    assert "each town once" in first["standings"][2]["detail"]
    assert done["event_type"] == "dispatch_completed"
    assert done["value"] == second["standings"][0]["value"] < claude.receipts("fork_scored")[-1]["value"]
    assert git(claude.root, "show", "vnxd/tour:solve.py") == SOLVERS["snake"]
    assert {
        name for name in git(claude.root, "ls-tree", "--name-only", "vnxd/tour").split() if "-" in name
    } == {f"untracked-{name}" for name in ("r0b0", "r1b2", "r2b1")}
    assert git(claude.root, "show", "vnxd/tour.r1b3:solve.py") == SOLVERS["broken"]

    assert {name: len(each) for name, each in chats_of(claude).items()} == dict.fromkeys(IDEAS, 1)
    assert (
        f"best score so far is {first['standings'][1]['value']}"
        in claude.api.prompts("dispatch tour.r2b3")[0].prompt
    )

    kept_to_its_budget(claude, done)
    assert checkout(claude) == before
    left_clean(claude)

    shown = claude.run("show", "tour").stdout
    assert re.search(r"\n└─ tour.r1b2 .* won.*\n   ├─ tour.r2b2 ", shown)
    assert "git merge vnxd/tour\n" in claude.run("wait", "tour").stderr
    assert "└─ tour.r2b1" in claude.run("report", "-o", "-").stdout


@pytest.mark.slow
def test_a_kill_in_mid_round_and_then_a_cancel_lose_no_work_and_leave_nothing_behind(simulated):
    before = example(simulated, lanes={"spawn": 2})
    simulated.start(ready=False)
    fields = {"metric": "length", "budget": "2M tokens", "fork": "{at: [3], branches: 3, horizon_pct: 30}"}
    simulated.drop("job", "sim: steps=1000 tokens=10 pace=0.5 log=steps", **fields)
    simulated.receipt("dispatch_started", dispatch_id="job.r1b2")

    simulated.kill()
    simulated.start(ready=False)
    log = (
        simulated.home.worktree(simulated.receipt("dispatch_assigned", dispatch_id="job.r1b2")["terminal"])
        / "steps.log"
    )
    simulated.until(lambda: "step 2 of job.r1b2" in log.read_text())
    assert "round 1 of 1" in simulated.run("status").stdout
    simulated.run("cancel", "job")

    assert simulated.receipt(None, final=True)["event_type"] == "dispatch_cancelled"
    assert "step 2 of job.r1b2" in git(simulated.root, "show", "vnxd/job.r1b2:steps.log")
    assert "step 1 of job.r0b0" in git(simulated.root, "show", "vnxd/job.r1b1:steps.log")
    assert [
        each["dispatch_id"] for each in json.loads(simulated.run("wait", "job", "--json", expect=1).stdout)
    ] == ["job"]
    assert checkout(simulated) == before
    left_clean(simulated)
    simulated.run("ledger", "verify")


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("lane", ["spawn", "headless"])
def test_a_round_has_a_branch_on_each_real_cli(make_project, lane):
    providers = ("claude", "codex", "gemini")
    project = make_project(*providers)
    agents = {
        f"T{number}": {"agent": {"provider": provider} | CLIS[provider].settings}
        for number, provider in enumerate(providers, 1)
    }
    before = example(project, workers=3, terminals=agents)
    project.api.respond = respond
    project.start(ready=False)
    shape = "{at: [10, 55], branches: 3, horizon_pct: 9, providers: [gemini, codex, claude]}"
    project.drop(
        "tour", "Shorten it.", metric="length", goal="min", budget="1M tokens", fork=shape, lane=lane
    )

    for count in (1, 2):
        project.receipt("fork_round_ended", count)
    done = project.receipt(None, final=True)

    rounds = project.receipts("fork_round_ended")
    assert [each["winner"] for each in rounds] == ["tour.r1b2", "tour.r2b1"]
    assert git(project.root, "show", "vnxd/tour:solve.py") == SOLVERS["snake"]
    chats = chats_of(project)
    assert {name: len(each) for name, each in chats.items()} == dict.fromkeys(IDEAS, 1)
    assert [chats[f"r1b{number}"][0][0] for number in (1, 2, 3)] == ["gemini", "codex", "claude"]
    kept_to_its_budget(project, done)
    assert checkout(project) == before
    assert len(git(project.root, "worktree", "list").splitlines()) == 4
    project.until(lambda: project.tmux("list-sessions", "-F", "#S").split() == ["T1", "T2", "T3"])


@pytest.mark.slow
def test_a_fork_in_a_subdirectory_outlives_its_terminals_and_is_followed_and_retried(make_project):
    project = make_project("demo", name="repository/part")
    before = example(project, top=project.root.parent)
    project.start(ready=False)
    fields = {"metric": "length", "budget": "400k tokens", "fork": "{at: [20], branches: 2, horizon_pct: 30}"}
    project.drop("job", "sim: steps=1000 tokens=10 pace=0.5 log=steps", **fields)
    project.drop("next", "sim: steps=1", after="job")
    project.receipt("dispatch_started", dispatch_id="job.r1b2")

    project.run("stop", "--terminals")
    assert not project.tmux("list-sessions")
    project.start(ready=False)
    first = project.receipt("dispatch_completed", dispatch_id="job")
    assert project.receipt("dispatch_completed", dispatch_id="next")["base_commit"] == first["commit"]
    assert "step 1 of job.r1b2" in git(project.root, "show", "vnxd/job.r1b2:part/steps.log")
    assert checkout(project) == before

    (project.root / "solve.py").write_text(SOLVERS["snake"])
    git(project.root, "commit", "--all", "-m", "Better")
    project.run("retry", "job")
    second = project.receipt("dispatch_completed", 2, dispatch_id="job")
    assert second["value"] < first["value"]
    assert (second["branch"], second["commit"]) == ("vnxd/job", git(project.root, "rev-parse", "vnxd/job"))
    assert [each.name for each in project.home.path.glob("worktrees/*/")] == ["S1"]
