"""`vnxd tell` and a person's own typing, on every CLI."""

import json
import threading

import pytest

from tests.e2e.test_agent_habits import DONE, bash, script
from tests.support.clis import REAL, only, send_back_once_a_turn
from tests.support.cluster import gated, join, record
from tests.support.project import steps
from vnxd.host import files
from vnxd.host.masking import Secrets
from vnxd.sim import model

ODD = '!ls /clear "quoted" \\n $(date) `x` %s <b>&amp;</b> é 😀\n\n  indented\n' + "日本語 " * 1900 + "end\\"
SECRET = "hunter2-hunter2"
PLAIN = "Keep the cookie's name."


def heard(exchange, text):
    """Count a text in a request."""
    return json.dumps(json.loads(exchange.raw)).count(json.dumps(text)[1:-1])


def offered(project, count=1):
    """Wait until the hooks have this many additions to give."""
    verdicts = lambda: "".join(map(files.read_text, project.home.run.glob("*/*/verdict.*")))  # noqa: E731
    project.until(lambda: verdicts().count("end of addition") >= count)


class Pause:
    """Keeps the model from answering the first request that fits, until the test lets it."""

    def __init__(self, project, fits):
        self.reached, self.over, respond = threading.Event(), threading.Event(), project.api.respond
        self._project = project

        def paused(messages):
            if fits(messages) and not self.reached.is_set():
                self.reached.set()
                self.over.wait(120)
            return respond(messages)

        project.api.respond = paused

    def __enter__(self):
        self._project.until(self.reached.is_set)

    def __exit__(self, *_):
        self.over.set()


def results(messages):
    return sum(each.kind == "result" for each in messages)


def added(project):
    return [(each.get("kind", "tell"), each["detail"]) for each in project.receipts("instruction_added")]


@pytest.mark.slow
@only(REAL)
def test_a_tell_is_in_three_successive_sessions_whose_handovers_omit_it(project):
    project.start(1, rotation={"hard_pct": 40, "cooldown": 0}, validation={"enabled": False})
    pause = Pause(project, lambda messages: True)
    project.drop("long", "sim: steps=9 tokens=32000 pace=0.5 log=steps")
    with pause:
        project.receipt("dispatch_started")
        project.run("tell", "long", "-", input=ODD + "\n")
        offered(project)
        project.kill()
        project.start(ready=False)
        project.run("tell", "long", PLAIN)
        offered(project, 2 - (project.provider == "gemini"))

    assert project.receipt(None, final=True)["event_type"] == "dispatch_completed"

    assert project.steps() == steps("long", 9)
    assert heard(project.api.exchanges[1], ODD) == 1
    assert max(heard(each, text) for each in project.api.exchanges for text in (ODD, PLAIN)) == 1
    assert len({each["session_id"] for each in project.receipts("instruction_delivered")}) >= 3
    opening = project.api.prompts("An earlier session began the task")
    assert len(opening) >= 2
    assert all(heard(each, ODD) and each.prompt.index(ODD) < each.prompt.index(PLAIN) for each in opening)
    assert not any("cookie" in each.read_text() for each in project.home.handovers.glob("*.md"))
    assert not project.receipts("instruction_sent")
    assert added(project) == [("tell", ODD), ("tell", PLAIN)]


@only(REAL)
@pytest.mark.slow_cases("claude")
def test_typing_is_recorded_a_hooks_feedback_is_not_and_a_late_tell_is_a_prompt(project):
    typed = f"Ask @ann or me@example.org, with {SECRET} as the key."
    told = f"Set\t$API_KEY to {SECRET}, and ask @ann."
    send_back_once_a_turn(project)
    project.start(1, agent={"env": {"API_KEY": SECRET}})
    first = Pause(project, lambda messages: True)
    last = Pause(project, lambda messages: results(messages) == 2)
    project.drop("job", "sim: steps=2")
    with first:
        project.type(typed)
    with last:
        project.run("tell", "job", told)

    done = project.receipt(None, final=True)

    assert done["event_type"] == "dispatch_completed"
    recorded = Secrets([{"API_KEY": SECRET}]).label(told)
    assert sorted(added(project)) == [("tell", recorded), ("typed", typed.replace(SECRET, "$API_KEY"))]
    assert SECRET not in project.home.ledger.read_text()
    assert [heard(project.api.exchanges[-1], each) for each in (typed, told)] == [1, 1]
    assert len(project.receipts("instruction_sent")) == 1
    project.run("retry", "job")
    project.receipt(None, 2, final=True)
    again = project.api.prompts("This is attempt 2")[0]
    assert [heard(again, each) for each in (typed, told)] == [1, 1]
    assert heard(project.api.exchanges[-1], told) == len(project.receipts("instruction_sent")) == 1


@only(REAL)
@pytest.mark.slow_cases("claude")
def test_a_subagents_tool_call_does_not_swallow_a_tell(project):
    def in_subagent(messages):
        return not any("<task>" in each.text for each in messages)

    project.start(1)
    early = Pause(project, in_subagent)
    later = Pause(project, lambda messages: in_subagent(messages) and results(messages) == 1)
    project.drop("team", f"sim: steps=3 subagent=0.5 {project.gate(after=1)}")
    with early:
        project.run("tell", "team", PLAIN)
    with later:
        project.open_gate()

    assert project.receipt(None, final=True)["event_type"] == "dispatch_completed"

    assert not any(heard(each, PLAIN) for each in project.api.exchanges if in_subagent(each.messages))
    assert heard([each for each in project.api.exchanges if not in_subagent(each.messages)][-1], PLAIN) == 1
    assert not project.receipts("instruction_sent")
    assert added(project) == [("tell", PLAIN)]


@only(REAL)
@pytest.mark.slow_cases("claude")
def test_a_tell_comes_again_after_the_clis_own_compaction(project):
    requests = []

    def respond(messages):
        requests.append(messages)
        if len(requests) > 4:
            return model.Reply(20_000, text="Result: done")
        tokens = project.cli.compacts_at + 5000 if len(requests) == 2 else 20_000
        return model.Reply(tokens, call=model.Call("Bash", {"command": f"echo {len(requests)}"}), seconds=1)

    project.start(1, rotation={"mode": "observe"})
    project.finish("warm", "sim: steps=1")
    project.api.respond = respond
    pause = Pause(project, lambda messages: True)
    project.drop("big", "Fill the context.")
    with pause:
        project.run("tell", "big", PLAIN)
        offered(project)

    project.receipt("dispatch_completed", dispatch_id="big")

    story = [each for each in project.events() if each in ("instruction_delivered", "context_compacted")]
    assert story == ["instruction_delivered", "context_compacted", "instruction_delivered"]
    assert heard(project.api.exchanges[-1], PLAIN)


@only(REAL)
@pytest.mark.slow
def test_a_slash_command_is_no_persons_word(project):
    for name, text in (
        (".claude/commands/tidy.md", "Tidy up."),
        (".gemini/commands/tidy.toml", 'prompt = "Tidy up."'),
    ):
        (project.user / name).parent.mkdir(parents=True, exist_ok=True)
        (project.user / name).write_text(text)
    command, prompt = ("/init", "AGENTS.md") if project.provider == "codex" else ("/tidy now", "Tidy up.")
    project.start(1)
    pause = Pause(project, lambda messages: results(messages) == 1)
    project.drop("job", "sim: steps=2")
    with pause:
        project.keys("Escape")
        project.receipt("terminal_waiting", reason="interrupted")
    project.type(command)

    project.until(lambda: {"dispatch_completed", "dispatch_held"} & {*project.events()})

    assert heard(project.api.exchanges[-1], prompt)
    assert added(project) == []


@only(["claude", "gemini"])
@pytest.mark.slow
def test_a_tell_outlasts_the_failure_of_the_request_that_brought_it(project):
    def respond(messages):
        if PLAIN in json.dumps(project.api.request) and not project.receipts("terminal_limited"):
            return model.Reply(0, error_status=400, text="Scripted")
        return model.respond(messages)

    project.api.respond = respond
    project.start(1, limits={"api_backoff": "1s"})
    pause = Pause(project, lambda messages: True)
    project.drop("job", "sim: steps=2")
    with pause:
        project.run("tell", "job", PLAIN)
        offered(project)

    [resumed] = project.until(lambda: project.api.prompts(": resume job]"))[:1]

    assert heard(resumed, PLAIN) == 1


@only(REAL)
@pytest.mark.slow
def test_a_headless_agent_is_told_at_its_next_tool_call(project):
    project.start(1)
    pause = Pause(project, lambda messages: results(messages) == 1)
    project.drop("job", "sim: steps=3", lane="headless")
    with pause:
        project.run("tell", "job", PLAIN)
        offered(project)

    project.receipt("dispatch_completed")

    assert [heard(each, PLAIN) for each in project.api.exchanges] == [0, 0, 1, 1]
    assert added(project) == [("tell", PLAIN)]


def test_t0_tells_in_its_own_name_a_worker_may_not_and_a_users_template_loses_nothing(claude):
    outputs = script(
        claude,
        work=[bash("vnxd tell held 'From a worker.'"), DONE],
        lead=[bash("vnxd tell held 'From T0.'"), "Told."],
        held=[DONE],
    )
    claude.start(fleet={"orchestrator": True})
    (claude.home.path / "prompts").mkdir(exist_ok=True)
    (claude.home.path / "prompts/dispatch.md").write_text("<task>{{ instruction }}</task> Result: done")
    claude.drop("held", "do:held", hold="true")
    claude.finish("a", "do:work")
    claude.type("do:lead", "T0")
    claude.receipt("instruction_added")
    claude.run("release", "held", "-m", PLAIN)

    [given] = claude.until(lambda: claude.api.prompts("dispatch held]"))

    assert "T1's agent may not steer dispatches" in outputs["work"][0]
    assert "agent of T0, which is not a person, adds to the task: From T0." in given.prompt
    assert f"your user, who says: {PLAIN}" in given.prompt


def test_the_simulated_agent_is_steered_and_show_lists_all_that_was_said(simulated):
    simulated.start(1)
    simulated.drop("job", f"sim: steps=2 result=blocked {simulated.gate()}", hold="yes")
    assert "job still waits" in simulated.run("tell", "job", "First,", "while held.").stderr
    simulated.run("release", "job", "-m", "Second.")
    simulated.receipt("dispatch_started")
    simulated.run("tell", "job", input="Third,\nfrom a pipe.\n")
    simulated.type("Fourth, typed.")
    simulated.open_gate()
    simulated.receipt("dispatch_held")
    simulated.run("release", "job", "-m", "Fifth.")
    simulated.receipt("dispatch_held", 2)

    shown = json.loads(simulated.run("show", "job", "--json").stdout)["additions"]
    assert [(each["kind"], each["text"], each["delivered"]) for each in shown] == [
        ("tell", "First, while held.", True),
        ("release", "Second.", True),
        ("tell", "Third,\nfrom a pipe.", True),
        ("typed", "Fourth, typed.", True),
        ("release", "Fifth.", True),
    ]
    assert ["Simulated 2 steps" in (each["question"] or "") for each in shown] == [False] * 4 + [True]
    assert "A person typed (delivered): Fourth, typed." in simulated.run("show", "job").stdout
    assert "8,000" in simulated.run("tell", "job", "x" * 8001, expect=2).stderr
    assert "8,000" in simulated.run("tell", "job", input="x" * 10**6, expect=2).stderr
    assert "give the text" in simulated.run("tell", "job", " ", expect=1).stderr
    assert "no unfinished dispatch" in simulated.run("tell", "other", "Hello", expect=1).stderr


@pytest.mark.slow
def test_a_shared_dispatch_is_told_from_any_host_and_keeps_it_on_the_next(server, make_project, tmp_path):
    alpha, beta = [
        join(make_project("demo"), server, each, 1, checks=gated(tmp_path)) for each in ("alpha", "beta")
    ]
    alpha.run("pause")
    alpha.drop("job", "sim: steps=0", shared="yes", checks="gate")
    beta.receipt("dispatch_checking")
    alpha.run("tell", "job", "From afar.")
    beta.receipt("instruction_added")
    beta.run("tell", "job", "From near.")
    (tmp_path / "job").touch()
    alpha.run("wait", "job")
    assert len(beta.receipt("instruction_delivered")["words_ids"]) == 2
    assert "it is completed" in alpha.run("tell", "job", "Too late.", expect=1).stderr

    beta.run("pause")
    beta.run("retry", "job")
    beta.run("tell", "job", "While queued.")
    alpha.run("resume")

    said = ["From afar.", "From near.", "While queued."]
    assert len(alpha.receipt("instruction_delivered")["words_ids"]) == 3
    assert [each.text for each in record(server, "job").words] == said
    for host in (alpha, beta):
        assert [
            each["text"] for each in json.loads(host.run("show", "job", "--json").stdout)["additions"]
        ] == said


@pytest.mark.slow
def test_a_shared_dispatch_that_is_told_as_it_ends_goes_on(server, make_project, tmp_path):
    alpha, beta = [
        join(make_project("demo"), server, each, 1, checks=gated(tmp_path)) for each in ("alpha", "beta")
    ]
    alpha.run("pause")
    alpha.drop("job", "sim: steps=0", shared="yes", checks="gate")
    beta.receipt("dispatch_checking")
    server.kill()
    (tmp_path / "job").touch()
    beta.receipt("dispatch_reporting")
    beta.kill()
    server.start()
    alpha.until(lambda: alpha.run("tell", "job", PLAIN, expect=None).returncode == 0)

    beta.start(ready=False)

    done = beta.receipt("dispatch_completed")
    assert (
        beta.receipt("dispatch_superseded")["seq"]
        < beta.receipt("instruction_delivered")["seq"]
        < done["seq"]
    )
