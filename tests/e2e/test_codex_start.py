"""Codex's first prompt, when another Codex process of the user's has locked the database that they share."""

import contextlib
import re
import sqlite3

import pytest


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
