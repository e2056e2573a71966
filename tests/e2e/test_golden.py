"""A home in each stored format opens, whole, and its work goes on. The files in `ledger/` never change."""

import json
import shutil
import subprocess

import pytest

from tests.support.git import git
from tests.support.project import REPOSITORY


def restore(project, golden):
    """Give the project a copy of the stored home, settings and repository. Return the home."""
    home = shutil.copytree(golden / "home", project.scratch / "home")
    project.env["VNXD_HOME"] = str(home)
    if (history := golden / "repository.fast-export").exists():
        git(project.root, "init", "--initial-branch=main")
        command = ["git", "fast-import", "--quiet"]
        subprocess.run(command, cwd=project.root, input=history.read_bytes(), check=True)
        git(project.root, "reset", "--hard")
    shutil.copy(golden / "vnxd.toml", project.root)
    return home


@pytest.mark.parametrize("golden", sorted(REPOSITORY.glob("ledger/v[0-9]*")), ids=lambda path: path.name)
def test_a_stored_home_opens_and_carries_on(simulated, golden):
    home = restore(simulated, golden)
    stored = (home / "ledger/receipts.ndjson").read_bytes()
    simulated.run("ledger", "verify")

    simulated.run("start", "--detach")
    simulated.run("wait", "deploy", expect=4)
    simulated.run("release", "deploy")
    simulated.run("wait", "announce", "later")

    assert (home / "ledger/receipts.ndjson").read_bytes().startswith(stored)
    simulated.run("ledger", "verify")
    story = json.loads(simulated.run("show", "migrate", "--json").stdout)
    assert (story["state"], story["verified"], story["branch"]) == ("completed", True, "vnxd/migrate")
    assert story["result"].startswith("Simulated 16 steps")


@pytest.mark.slow
def test_stored_asks_landings_conversations_and_imports_carry_on(simulated):
    restore(simulated, REPOSITORY / "ledger/v2")
    assert "Keep the old column for now." in simulated.run("log", "migrate").stdout
    assert "+def refund" in simulated.run("diff", "refund").stdout
    simulated.run("start", "--detach")
    assert "nothing to do" in simulated.run("import", "TODO.md").stderr

    asks = {each["kind"]: each["ask_id"] for each in json.loads(simulated.run("asks", "--json").stdout)}
    for kind in ("landing", "permission"):
        simulated.run("answer", asks[kind], "yes")
    simulated.receipt("dispatch_completed", dispatch_id="cache")
    simulated.run("land", "cache", "--apply")

    landed = {"migrate.fixed", "help.log", "cache.asked"}
    assert landed <= set(git(simulated.root, "ls-files").split())
