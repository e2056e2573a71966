"""Whether a dispatch completes: the Result line is read from the agent's whole turn, on the real CLIs."""

from tests.support import git
from tests.support.clis import REAL, only, send_back_once_a_turn
from vnxd.sim.model import Call, Reply

LEFT_BEHIND = "setsid sh -c 'until [ -e ../b ]; do sleep 0.01; done; touch foreign' >/dev/null 2>&1 &"


def task_of(messages):
    return next(each.text for each in reversed(messages) if "<task>" in each.text).partition("<task>\n")[2]


@only(REAL)
def test_the_word_stands_when_the_users_stop_hook_sends_the_agent_back(project):
    def respond(messages):
        if "HOOK:" in messages[-1].text:
            return Reply(20_000, text="Nothing to add.")
        return Reply(20_000, text=task_of(messages).partition("\n</task>")[0])

    send_back_once_a_turn(project)
    project.api.respond = respond
    project.start(1)

    failed = project.finish("red", "The tests stay red.\nResult: ❌ failed\n`Result: done` would be untrue.")
    assert (failed["event_type"], failed["reported"]) == ("dispatch_failed", "failed")
    assert project.finish("green", "All is well.\nResult: done")["event_type"] == "dispatch_completed"
    assert len(project.api.prompts("HOOK:")) == 2
    assert not project.receipts("result_requested")
    assert project.run("wait", "green").stdout == "All is well.\nResult: done\n\nNothing to add.\n"


@only(REAL)
def test_a_dispatch_waits_for_the_tests_that_it_runs_in_the_background(project):
    ended = project.root / "ended"

    def respond(messages):
        if not any(each.call for each in messages):
            command = "until [ -e go ]; do sleep 0.1; done; touch ended; exit 1"
            return Reply(20_000, call=Call("Bash", {"command": command, "run_in_background": True}))
        return Reply(20_000, text="Result: failed" if ended.exists() else "I am waiting for the tests.")

    project.api.respond = respond
    project.start(1).drop("job", "Mend the tests.")
    project.until(lambda: (project.terminal()["reason"] or {}).get("code") == "background")
    assert project.events(dispatch_id="job")[-1] == "dispatch_started"

    (project.root / "go").touch()

    assert project.receipt(None, dispatch_id="job", final=True)["reported"] == "failed"


def test_work_without_a_clear_word_waits_for_a_person_and_each_dispatch_starts_at_the_root(claude):
    def respond(messages):
        if "<task>" in messages[-1].text:
            return Reply(20_000, call=Call("Bash", {"command": task_of(messages).partition("\n")[0]}))
        if "mkdir" not in task_of(messages):
            return Reply(20_000, text="Result: done")
        return Reply(20_000, text="I made sub/a." if messages[-1].kind == "result" else "I stopped half way.")

    git.repository(claude.root)
    claude.api.respond = respond
    claude.start(1, fleet={"workspace": "worktree"}, checks={"made": {"command": "test -e sub/a"}})
    claude.drop("a", f"mkdir sub && cd sub && touch a && ({LEFT_BEHIND})", checks="made")
    claude.drop("b", "touch b; sleep 0.3", after="a")

    assert "no clear result: I made sub/a. I stopped half way" in claude.run("wait", "a", expect=4).stderr
    assert "--done" in claude.run("status").stdout
    assert claude.events(dispatch_id="b") == ["dispatch_queued"]

    claude.run("release", "a", "--done")

    claude.run("wait", "a", "b")
    assert "I made sub/a.\n\nI stopped half way." in claude.api.prompts("touch b")[0].prompt
    assert claude.receipt("dispatch_completed", dispatch_id="a")["verified"] is True
    assert git.git(claude.root, "diff", "--name-only", "vnxd/a", "vnxd/b") == "b"


def test_a_check_that_cannot_run_and_work_outside_any_dispatch_call_a_person(simulated):
    git.repository(simulated.root)
    alerts, tables = simulated.scratch / "alerts", {"fleet": {"workspace": "worktree"}}
    tables["alerts"] = {"command": f'echo "$VNXD_ALERT_KIND $VNXD_ALERT_TITLE" >> {alerts}'}
    simulated.start(1, checks={"tests": {"command": "pytset -q"}}, **tables)

    simulated.finish("a", "sim: steps=0", checks="tests")
    assert "Needs you: the check tests is broken" in simulated.run("status").stdout

    simulated.configure(checks={"tests": {"command": "true"}}, **tables)
    simulated.run("reload")
    (simulated.home.worktree("T1") / "one-more-edit").write_text("asked of an idle worker")
    simulated.finish("b", "sim: steps=0")

    shown = simulated.run("status").stdout
    assert "Healthy" in shown
    assert "vnxd-rescued/T1-" in shown
    simulated.until(lambda: alerts.exists() and "vnxd-rescued/T1-" in alerts.read_text())
    assert "check_error The check tests gives no verdict" in alerts.read_text()
    assert "nothing to resume on T1" in simulated.run("resume", "T1").stderr
