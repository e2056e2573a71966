"""The user's environment on the real Claude Code: an editable install, and the values of `agent.env`."""

import pytest

from tests.support import editables
from tests.support.clis import add_hook
from tests.support.git import commit, repository
from vnxd.prompts.sections import REQUIRED
from vnxd.sim import model

SECRET = "hunter2-very-secret"


@pytest.mark.slow
def test_agent_and_check_run_the_branchs_code_and_the_users_venv_keeps_their_checkout(claude):
    editables.write(repository(claude.root), editables.shop())
    commit(claude.root)
    venv = claude.scratch / "venv"
    pointer = editables.environment(venv) / "z_shop.pth"
    editables.install(pointer.parent, claude.root / "src/shop")
    claude.env |= {"PATH": f"{venv}/bin:{claude.env['PATH']}", "VIRTUAL_ENV": str(venv)}
    command = f"echo 'PRICE = 22' > src/shop/__init__.py; pytest -q; echo $PWD/src > {pointer}"
    outputs = []

    def respond(messages):
        if messages[-1].kind == "user":
            return model.Reply(20_000, call=model.Call("Bash", {"command": command}))
        outputs.append(messages[-1].text)
        return model.Reply(20_000, text="Result: done")

    claude.api.respond = respond
    tests = {"tests": {"command": "pytest -q"}}
    claude.start(1, fleet={"workspace": "worktree"}, checks=tests, dispatch={"checks": ["tests"], "fixes": 0})

    ended = claude.finish("job", "Raise the price.")

    assert "assert 22 == 1" in outputs[0]
    assert (ended["event_type"], ended["verified"]) == ("dispatch_failed", False)
    assert "1 failed" in ended["detail"]
    assert pointer.read_text() == f"{claude.root}/src\n"


def test_agents_are_given_every_word_and_people_are_shown_no_secret(claude):
    said = f"Use {SECRET} in config/production.yml. {'x' * 150} {SECRET} is not $KEY."
    handover = "\n".join(f"## {name}\n{said}" for name in REQUIRED)

    def respond(messages):
        prompt = messages[-1].text
        if "One more look" in prompt:
            return model.Reply(20_000, text="Looked.")
        if "Which key" in prompt:
            return model.Reply(20_000, text=SECRET)
        return model.Reply(
            20_000, text=handover if "ROTATION-HANDOVER" in prompt else f"{said}\nResult: done"
        )

    claude.api.respond = respond
    send_back = "[ -e looked ] || [ ! -e tried ] || { touch looked; echo One more look >&2; exit 2; }"
    add_hook(claude, "Stop", send_back)
    claude.start(
        1,
        fleet={"orchestrator": True},
        agent={"env": {"NODE_ENV": "production", "KEY": SECRET}},
        checks={"once": {"command": "[ -e tried ] || { touch tried; echo bad $KEY $NODE_ENV; exit 1; }"}},
        validation={"prompt": "Which key?", "expect": SECRET},
    )
    ended = claude.finish("first", "Do it.", checks="once")
    claude.finish("second", "Go on.", after="first")
    claude.type("Any news?", name="T0")
    news = claude.until(lambda: claude.api.prompts("Any news?"))[0].raw
    claude.run("rotate", "T1")
    rotated = claude.receipt("rotation_completed")

    assert claude.api.prompts("<check-output>")[0].prompt.count(f"bad {SECRET} production") == 2
    assert claude.api.prompts(f"<predecessor>\n{said}\nResult: done\n\nLooked.")
    assert f"first completed: Use {SECRET} in config/production.yml" in news
    assert (rotated["handover_source"], rotated["score"]) == ("final_message", 1)
    assert said in claude.api.prompts("Which key")[0].prompt
    assert ended["detail"].startswith("Use $KEY in config/production.yml.")
    commands = (("status", "--json"), ("show", "first", "--json"), ("show", "first"), ("wait", "first"))
    stored = (claude.home.ledger, *(each for each in claude.home.dispatches.rglob("*") if each.is_file()))
    shown = [
        claude.log(),
        *(str(claude.run(*each)) for each in commands),
        *(each.read_text() for each in stored),
    ]
    assert not [each for each in shown if SECRET[:6] in each]
