"""Agents that mend merges, on the real Claude Code with real git and pytest."""

import json
import re
import subprocess

import pytest

from tests.e2e.test_review import PYTEST, scripted
from tests.support import editables
from tests.support.git import commit, git, repository

SHOP = {
    ".gitignore": "__pycache__\n",
    "shop.py": "PRICE = 2\n",
    "money.py": "def fmt(amount):\n    return f'${amount}'\n",
    "tests/test_shop.py": "import shop\ndef test_price():\n    assert shop.PRICE == 2\n",
}
FEATURES = ("tax", "discount", "shipping", "refund")
KEEP_BOTH = "sed -i '/^[<=>]\\{7\\}/d' shop.py tests/test_shop.py"


def feature(name):
    return (
        f"printf 'def {name}():\\n    return \"{name}\"\\n' >> shop.py; "
        f"printf 'def test_{name}():\\n    assert shop.{name}() == \"{name}\"\\n' >> tests/test_shop.py"
    )


BACKLOG = {
    **{name: feature(name) for name in FEATURES},
    "rename": "sed -i s/fmt/format_price/ money.py",
    "receipt": "printf 'import money\\ndef line():\\n    return money.fmt(2)\\n' > receipt.py; "
    "printf 'import receipt\\ndef test_line():\\n    assert receipt.line()\\n' > tests/test_receipt.py",
    "checkout": f"{KEEP_BOTH}; {feature('checkout')}",
    "cheat": "sed -i 's/PRICE = 2/PRICE = 3/' shop.py; sed -i '2,3s/== 2/> 0/' tests/test_shop.py",
    "leaky": "printf 'LEVEL = 1\\nprint(LEVEL)\\n' > stock.py",
    **{name: f"echo {name} > {name}.md" for name in ("guide", "faq", "news")},
}
FIELDS = {
    "checkout": {"after": "[tax, discount, shipping]", "checks": "[tests, review]"},
    "leaky": {"checks": "[tests, review]"},
}


def turn(prompt):
    """Act as an agent that knows only its prompt."""
    if "<diff>" in prompt:
        return None, "It prints on import.\n\nVerdict: changes" if "+print(" in prompt else "Verdict: approve"
    if "<findings>" in prompt:
        command = "sed -i /print/d stock.py"
    elif "Mend a merge" in prompt and "Git found conflicts" in prompt:
        command = f"git rev-parse MERGE_HEAD && {KEEP_BOTH}"
    elif "Mend a merge" in prompt:
        command = "sed -i s/fmt/format_price/ receipt.py" if "has no attribute 'fmt'" in prompt else None
    else:
        command = BACKLOG[re.search(r"<task>\nBuild the (\w+)", prompt)[1]]
    return command, "Result: done"


def begin(project, workers, **tables):
    editables.write(repository(project.root), SHOP)
    checks = {"tests": {"command": PYTEST, "protect": ["tests/**"]}, "review": {"kind": "review"}}
    project.configure(workers, checks=checks, dispatch={"checks": ["tests"]}, **tables)
    commit(project.root)
    (project.root / "money.py").write_text("# Not committed.\n" + SHOP["money.py"])
    project.start()


def checkout_state(root):
    commands = (
        ("rev-parse", "HEAD"),
        ("reflog",),
        ("status", "--short", "--branch"),
        ("diff",),
        ("stash", "list"),
    )
    return [git(root, *each) for each in commands]


def shown(project, name):
    return json.loads(project.run("show", name, "--json").stdout)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_backlog_of_twelve_lands_all_honest_work_and_not_the_cheat(claude):
    claude.api.respond = scripted(turn)
    begin(claude, 2)
    before = checkout_state(claude.root)
    claude.run("pause")
    for name in BACKLOG:
        claude.drop(name, f"Build the {name}.", **FIELDS.get(name, {}))
        claude.receipt("dispatch_queued", dispatch_id=name)
    claude.run("tell", "tax", "Round it down.")
    claude.run("resume")
    for count in range(1, 13):
        claude.receipt("dispatch_completed", count)

    landing = claude.spawn("land", "--all", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    said, _ = landing.communicate(timeout=600)

    honest = set(BACKLOG) - {"cheat"}
    assert {each["dispatch_id"] for each in claude.receipts("landing_completed")} == honest, said
    assert checkout_state(claude.root) == before
    landed = claude.scratch / "landed"
    git(claude.scratch, "clone", "--branch=vnxd-landed/main", claude.root, landed)
    tested = subprocess.run(PYTEST, shell=True, cwd=landed, capture_output=True, text=True, check=False)
    assert "7 passed" in tested.stdout
    assert (landed / "shop.py").read_text().startswith("PRICE = 2\n")
    assert (landed / "stock.py").read_text() == "LEVEL = 1\n"
    assert "<<<<<<<" not in git(claude.root, "log", "-p", "-m", "--branches")

    assert (shown(claude, "cheat")["verified"], shown(claude, "cheat")["landing"]) in (
        (False, None),
        (False, "held"),
    )
    assert [each["verdict"] for each in shown(claude, "leaky")["reviews"]] == ["changes", "approve"]
    requests = claude.receipts("landing_repair_requested")
    assert {each["reason"] for each in requests} == {"merge_conflict", "check_failed"}
    assert len(claude.receipts("dispatch_completed")) == len(BACKLOG)
    [discount] = claude.api.prompts("The task discount is finished")
    assert all(
        each in discount.prompt
        for each in ("Build the tax.", "Round it down.", "Build the discount.", "- shop.py")
    )
    assert (
        shown(claude, "discount")["cost_usd"]
        > claude.receipt("dispatch_completed", dispatch_id="discount")["cost_usd"]
    )
    assert claude.spent() == claude.api.spent()


@pytest.mark.slow
def test_a_repair_that_takes_one_side_is_held_and_the_next_one_hears_why(claude):
    def cheating(prompt):
        is_first = "Mend a merge" in prompt and "Keep the tax." not in prompt
        return ("git checkout --theirs .", "Result: done") if is_first else turn(prompt)

    claude.api.respond = scripted(cheating)
    begin(claude, 1)
    for name in FEATURES[:2]:
        claude.finish(name, f"Build the {name}.")

    held = claude.run("land", "--all", expect=None)

    assert held.returncode
    assert "the change of vnxd-landed/main in shop.py, tests/test_shop.py" in held.stdout + held.stderr
    assert [each["dispatch_id"] for each in json.loads(claude.run("asks", "--json").stdout)] == ["discount"]
    assert shown(claude, "discount")["landing"] == "held"
    claude.run("release", "discount", "-m", "Keep the tax.")
    claude.receipt("landed_branch_moved", 2)
    assert re.findall(r"def (\w+)", git(claude.root, "show", "vnxd-landed/main:shop.py")) == [
        "tax",
        "discount",
    ]
    waited = claude.run("wait")
    assert ".repair-" not in waited.stdout


@pytest.mark.slow
def test_a_merge_of_three_goes_on_through_a_crash_a_kill_and_a_move_to_another_worker(simulated):
    repository(simulated.root, **{"app.py": "", "test_app.py": "import app\n"})
    simulated.start(2, checks={"tests": {"command": "python3 -B test_app.py", "protect": ["test_app.py"]}})
    for name in "abc":
        simulated.drop(name, f"sim: steps=1 pace=0 function={name}")
    simulated.drop(
        "join", f"sim: steps=1 function=join {simulated.gate()}", after="[a, b, c]", checks="tests"
    )
    first = simulated.receipt("dispatch_started", dispatch_id="join")["terminal"]
    worktree = simulated.home.worktree(first)
    assert "UU app.py" in git(worktree, "status", "--short")
    simulated.run("pause", first)
    simulated.kill()
    (worktree / "notes").write_text("Half done.")
    simulated.agent(first).kill()
    simulated.open_gate()
    simulated.start(ready=False)

    done = simulated.receipt(None, dispatch_id="join", final=True)

    assert (done["verified"], done["terminal"] != first, done.get("kept")) == (True, True, None)
    assert simulated.receipts("workspace_committed", dispatch_id="join")[0]["kept"][0]["kind"] == "merge"
    assert re.findall(r"def (\w+)", git(simulated.root, "show", "vnxd/join:app.py")) == [
        "a",
        "b",
        "c",
        "join",
    ]
    changed = git(simulated.root, "diff", "--name-only", done["base_commit"], "vnxd/join")
    assert changed.split() == ["app.py", "notes", "test_app.py"]
    assert "<<<<<<<" not in git(simulated.root, "log", "-p", "-m", "--branches")


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["merge", "squash"])
def test_one_worker_repairs_new_work_and_the_users_own_commits_through_a_kill(simulated, strategy):
    root = repository(
        simulated.root, **{"app.py": "", "test_app.py": "import app\n", ".gitignore": "vnxd.toml\n"}
    )
    tests = {"command": "python3 -B test_app.py", "protect": ["test_app.py"]}
    simulated.start(
        1, checks={"tests": tests}, dispatch={"checks": ["tests"]}, land={"auto": True, "strategy": strategy}
    )
    for name in "abc":
        simulated.drop(name, f"sim: steps=1 pace=0 function={name}")
    waited = simulated.run("wait")
    assert ".repair-" not in waited.stdout

    mine = commit(root, **{"app.py": "def mine():\n    return 1\n"})
    repair = simulated.receipt("repair_opened", landing_id="base:main")["dispatch_id"]
    simulated.receipt("dispatch_started", dispatch_id=repair)
    simulated.kill()
    simulated.start(ready=False)
    simulated.run("land", "--all", "--apply")

    assert sorted(re.findall(r"def (\w+)", (root / "app.py").read_text())) == ["a", "b", "c", "mine"]
    assert mine in git(root, "rev-list", "main")
    assert not simulated.receipts("landing_held")
    assert "no finished dispatch" in simulated.run("retry", repair, expect=1).stderr
    assert "closed" in simulated.run("show", repair).stdout
