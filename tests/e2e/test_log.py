"""`vnxd log` on each CLI's own transcripts."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from tests.support.clis import only
from tests.support.git import repository
from tests.support.project import ONE_ROTATION
from vnxd import agents
from vnxd.host import files
from vnxd.sim.model import Call, Reply

SECRET = "hunter2-hunter2"


def entries(project, *arguments):
    return json.loads(project.run("log", *arguments, "--json").stdout)


def texts(found, kind):
    return "\n".join(each["text"] for each in found if each["kind"] == kind)


@pytest.mark.slow
def test_a_log_has_one_dispatch_over_all_its_sessions_and_outlasts_the_transcripts(project):
    project.start(rotation={"hard_pct": 40, "warn_pct": 35}, agent={"env": {"DB_PASSWORD": SECRET}})
    project.finish("before", "sim: steps=1 tokens=10")
    project.drop("long", f"sim: {ONE_ROTATION} {project.gate()}\n\nThe password is {SECRET}.")
    project.receipt("dispatch_started", dispatch_id="long")
    project.run("tell", "long", "Mind the GAP")
    project.open_gate()
    project.receipt("dispatch_completed", dispatch_id="long")
    project.finish("after", "sim: steps=1 tokens=10")

    found = entries(project, "long")
    first, second = (each["title"] for each in found if each["kind"] == "session")
    assert "rotation" not in first
    assert "after a rotation (hard_limit)" in second
    assert all(f"step {number} of long" in texts(found, "call") for number in range(1, 6))
    assert "Result: done" in texts(found, "agent")
    assert "Mind the GAP" in texts(found[: [each["title"] for each in found].index(second)], "note")
    assert "The password is $DB_PASSWORD." in texts(found, "user")
    assert not any(f"of {other}" in texts(found, "call") for other in ("before", "after"))
    assert "of long" not in texts(entries(project, "after"), "call")

    searched = project.run("log", "long", "--grep", "STEP 5 OF").stdout
    assert "step 5 of long" in searched
    assert "after a rotation" in searched
    assert "<task>" not in searched
    assert "has that text" in project.run("log", "long", "--grep", "no such words", expect=1).stderr

    copies = project.home.conversations
    project.until(
        lambda: any("Simulated 1 steps of after" in files.read_text(each) for each in copies.glob("T1/*"))
    )
    project.run("stop", "--terminals")
    for path in {row["transcript_path"] for row in project.receipts() if row.get("transcript_path")}:
        Path(path).unlink(missing_ok=True)
    assert entries(project, "long") == found
    whole = texts(entries(project, "t1"), "call")
    assert whole.index("of before") < whole.index("step 5 of long") < whole.index("of after")
    assert {stat.S_IMODE(each.stat().st_mode) for each in (copies, *copies.rglob("*"))} == {0o600, 0o700}
    assert not any(SECRET in each.read_text() for each in copies.glob("T1/*"))
    shutil.rmtree(copies / "T1")
    assert "no longer kept" in project.run("log", "long").stdout


def test_what_a_person_types_after_a_dispatch_is_only_in_the_terminals_log(simulated):
    project = simulated.start(1)
    project.finish("a", "sim: steps=1")
    project.type("a private question")
    project.until(lambda: project.run("log", "T1", "--grep", "private", expect=None).returncode == 0)

    assert "private" not in project.run("log", "a").stdout
    assert "no dispatch has the id b" in project.run("log", "b", expect=1).stderr
    assert "T3 has no conversation" in project.run("log", "T3", expect=1).stderr


@only(["claude", "codex"])
def test_a_sandboxed_agent_searches_another_dispatchs_log_from_its_worktree(project):
    confined = agents.get(project.provider).confinement((), ())
    agent = {"permission_mode": confined.permission_mode, "args": list(confined.args)}
    project.configure(1, fleet={"workspace": "worktree"}, agent=agent)
    repository(project.root)
    project.start().finish("first", "sim: steps=1\n\nThe wombat is in the attic.")

    def search(messages):
        if messages[-1].kind in ("result", "error"):
            return Reply(20_000, text="Result: done")
        return Reply(
            20_000, call=Call("Bash", {"command": "vnxd log first --grep WOMBAT; touch $VNXD_HOME/x"})
        )

    project.api.respond = search
    project.finish("second", "Look it up.")

    assert "The wombat is in the attic." in project.api.exchanges[-1].messages[-1].text
    assert not (project.home.path / "x").exists()
