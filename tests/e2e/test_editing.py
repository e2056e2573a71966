"""`vnxd edit`, several ids and their beginnings, `-C` and `status --fleets`, as a user runs them."""

import json

import pytest

from tests.support.project import Project


def hold(project, *names, **fields):
    for name in names:
        project.drop(name, f"sim: steps=0\nThe task {name}.", hold=True, **fields)
        project.receipt("dispatch_queued", dispatch_id=name)


def test_an_edited_dispatch_runs_as_edited_and_is_retried_so(simulated):
    simulated.start(1)
    hold(simulated, "schema", "login")
    text = "Log in by token.\nsim: steps=0\n" + "More. " * 40_000
    said = simulated.run("edit", "log", "-p", "P0", "--after", "sch", "--no-hold", "-f", "-", input=text)
    assert said.stderr == "login is queued at P0, after schema: Log in by token.\n"
    assert "schema  P1→P0" in simulated.run("status").stdout
    assert "wait for itself" in simulated.run("edit", "schema", "--after", "login", expect=1).stderr

    simulated.kill()
    simulated.start()
    simulated.run("release", "s")
    simulated.run("wait", "login")
    assert [each["dispatch_id"] for each in simulated.receipts("dispatch_started")] == ["schema", "login"]
    versions = [each.read_text() for each in (simulated.home.dispatches / "login").glob("instruction*")]
    assert sorted(versions) == [text.strip(), text.strip(), "sim: steps=0\nThe task login."]
    assert json.loads(simulated.run("show", "lo", "--json").stdout)["title"] == "Log in by token."

    refused = simulated.run("edit", "login", "-m", "Too late.", expect=1).stderr
    assert "no unfinished dispatch" in refused
    assert simulated.home.instruction("login").read_text() == text.strip()
    simulated.run("retry", "login")
    again = simulated.receipt("dispatch_retried")
    assert (again["priority"], again["title"]) == ("P0", "Log in by token.")
    assert [each["dispatch_id"] for each in again["predecessors"]] == ["schema"]


def test_with_no_option_the_text_opens_in_the_editor(simulated):
    simulated.start(1)
    hold(simulated, "job")
    assert "say what to change" in simulated.run("edit", "job", expect=2).stderr
    simulated.env["EDITOR"] = "sed -i s/task/chore/"
    simulated.run("edit", "job")
    assert simulated.home.instruction("job").read_text() == "sim: steps=0\nThe chore job."
    assert "is empty" in simulated.run("edit", "job", "-m", " ", expect=1).stderr


def test_several_dispatches_are_steered_at_once_and_one_refusal_stops_no_other(simulated):
    simulated.start(1)
    hold(simulated, "fix-a", "fix-ab")
    hold(simulated, "docs", after="fix-a")
    assert "fix could be fix-a, fix-ab" in simulated.run("cancel", "docs", "fix", expect=1).stderr
    simulated.run("tell", "fix-a", "do", "-m", "Be brief.")
    assert [each["dispatch_id"] for each in simulated.receipts("instruction_added")] == ["fix-a", "docs"]

    assert "cannot cancel nobody" in simulated.run("cancel", "fix-a", "nobody", "do", expect=1).stderr
    assert {each["dispatch_id"] for each in simulated.receipts("dispatch_cancelled")} == {"fix-a", "docs"}
    simulated.run("retry", "docs", "fix-a")
    simulated.run("wait", "docs")


@pytest.mark.slow
def test_another_project_s_fleet_is_reached_with_c_and_listed_with_the_others(simulated):
    simulated.start(1)
    other = Project("demo", name="other")
    try:
        other.env |= {
            "XDG_STATE_HOME": simulated.env["XDG_STATE_HOME"],
            "VNXD_HOME": str(other.scratch / "h"),
        }
        other.start(1)
        (simulated.root / "task.md").write_text("Do it.")
        added = other.run("-C", simulated.root, "add", "task.md", "--hold", "--json").stdout
        assert json.loads(added) == [{"dispatch_id": "task", "title": "Do it."}]
        simulated.receipt("dispatch_queued", dispatch_id="task")
        assert json.loads(other.run("status", "-C", simulated.root, "--json").stdout)["queue"]
        assert "does not exist" in other.run("-C", "nowhere", "status", expect=2).stderr

        other.run("stop", "--terminals")
        listed = json.loads(simulated.run("status", "--fleets", "--json").stdout)
        facts = {each["root"]: (each["running"], each["asks"]) for each in listed}
        assert facts == {str(simulated.root): (True, 1), str(other.root): (False, 0)}
        assert len(simulated.run("status", "--fleets").stdout.splitlines()) == 2
    finally:
        other.close()
