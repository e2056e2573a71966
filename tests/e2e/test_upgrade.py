"""This code takes over from the last release, while that release's agents are in mid-dispatch."""

import pytest

from tests.support import clis
from tests.support.git import git, repository
from tests.support.project import ONE_ROTATION, REPOSITORY, running, steps
from tests.support.release import RELEASE, unpack_release


def install_release(project):
    """Have the project run the release's code, and return the function that upgrades it in place."""
    if not git(REPOSITORY, "rev-parse", "--verify", "--quiet", f"{RELEASE}^{{commit}}", check=False):
        pytest.skip(f"this checkout lacks the release, {RELEASE}; run `git fetch --unshallow`")
    released, installed = project.scratch / "released", project.scratch / "installed"
    released.mkdir()
    installed.mkdir()
    unpack_release(released)
    (package := installed / "vnxd").symlink_to(released / "vnxd")
    project.env["PYTHONPATH"] = str(installed)
    assert project.run("asks", expect=None).returncode == 2, "the release has no such command"

    def upgrade():
        package.unlink()
        package.symlink_to(REPOSITORY / "vnxd")

    return upgrade


def logged_steps(project, branch, log):
    return [line.split(",")[0] for line in git(project.root, "show", f"{branch}:{log}.log").splitlines()]


@pytest.mark.slow
@clis.only(clis.REAL)
def test_agents_of_the_release_finish_their_dispatches_after_an_upgrade(project):
    repository(project.root)
    upgrade = install_release(project)
    gate = project.gate(after=1)
    project.start(2, rotation={"hard_pct": 40}, checks={"logged": {"command": "test -s plain.log"}})
    project.drop("plain", f"sim: steps=3 pace=0 log=plain {gate}", checks="logged", terminal="T1")
    project.drop("long", f"sim: {ONE_ROTATION} {gate}", terminal="T2")
    project.receipt("dispatch_started", 2)
    project.drop("next", "sim: steps=1 pace=0 log=next", after="plain", terminal="T1")
    project.until(lambda: sum(each.reply.is_held_back() for each in project.api.exchanges) == 2)
    project.receipt("dispatch_queued", dispatch_id="next")
    agent = project.agent("T1")
    project.run("stop")
    project.daemon.wait()
    stored = project.home.ledger.read_bytes()

    upgrade()
    project.start(ready=False)
    project.run("asks")
    project.open_gate()
    project.run("wait", "plain", "long", "next")

    assert running(agent)
    assert project.receipt("dispatch_completed", dispatch_id="plain")["verified"]
    assert logged_steps(project, "vnxd/next", "plain") == steps("plain", 3)
    assert logged_steps(project, "vnxd/long", "steps") == steps("long", 5)
    assert project.receipts("rotation_completed", terminal="T2")
    assert [len(project.api.prompts(f"dispatch {name}]")) for name in ("plain", "next")] == [1, 1]
    assert not {"terminal_crashed", "dispatch_requeued", "context_unknown"} & set(project.events())
    project.until(lambda: project.spent() == project.api.spent())
    assert project.home.ledger.read_bytes().startswith(stored)
    project.run("ledger", "verify")
