"""Codex's first prompt, while another Codex process of the user's is busy with what the two share."""

import contextlib
import re
import sqlite3
import subprocess
import sys

import pytest

OTHER_SANDBOX = """
import os
while True:
    for change in (os.mkdir, os.rmdir):
        for name in (".git", ".agents", ".codex"):
            change(name)
"""
"""What Codex's sandbox does in the temporary directory around each command, but without a pause."""


@pytest.mark.slow
def test_a_first_prompt_that_waits_for_the_database_is_not_given_up(make_project):
    project = make_project("codex")
    project.start(1, limits={"acknowledge": 2})
    [path] = (project.user / ".codex").glob("state_*.sqlite")

    with contextlib.closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        project.drop("job", "sim: steps=1 pace=0")
        project.until(
            lambda: (
                re.search(r"Working \((?:[6-9]|\d\d)s", project.screen()) or project.receipts("dispatch_held")
            )
        )
        assert not project.receipts("dispatch_started"), "Codex no longer waits for its database"

    assert not {"delivery_unconfirmed", "terminal_crashed"} & set(project.events())
    assert project.receipt(None, dispatch_id="job", final=True)["event_type"] == "dispatch_completed"
    assert len(project.api.prompts("dispatch job]")) == 1


@pytest.mark.slow
def test_a_first_prompt_that_codex_could_not_start_is_given_again(make_project):
    project = make_project("codex")
    (temporary := project.scratch / "tmp").mkdir()
    project.env["TMPDIR"] = str(temporary)
    project.start(1, limits={"acknowledge": 2})
    other = project.own(subprocess.Popen([sys.executable, "-c", OTHER_SANDBOX], cwd=temporary))

    def met_the_race(name):
        project.drop(name, "sim: steps=0")
        project.until(lambda: project.receipts("dispatch_completed", dispatch_id=name) or crashes())
        if not crashes():
            launch = len(project.receipts("session_started"))
            project.run("restart", "T1")
            project.receipt("session_started", count=launch + 1)
        return crashes()

    def crashes():
        return project.receipts("terminal_crashed")

    name = next(filter(met_the_race, (f"job-{number}" for number in range(30))))
    other.kill()

    assert "Failed to start turn" in crashes()[0]["detail"]
    assert project.receipt(None, dispatch_id=name, final=True)["event_type"] == "dispatch_completed"
    assert "dispatch_held" not in project.events()
    assert len(project.api.prompts(f"dispatch {name}]")) == 1
