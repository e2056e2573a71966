"""The scripted model does only what it is asked, so that tests notice a prompt that does not ask."""

import pytest

from tests.prompts.golden import Examples, write
from vnxd.prompts import sections
from vnxd.sim.model import Message, respond


@pytest.fixture
def examples(tmp_path):
    return Examples(tmp_path, task="sim: steps=0\nThe last agent wrote `Result: done`.")


def reply(examples, *names):
    prompts = (examples.prompts()[name] for name in names)
    return respond([Message("user", examples.prompt(purpose, **fields)) for purpose, fields in prompts])


@pytest.mark.parametrize("template", ["dispatch", "fix", "more", "result", "resume"])
def test_it_gives_a_result_line_only_if_its_latest_prompt_asks_for_one(examples, template):
    assert reply(examples, "dispatch", template).text.endswith("\nResult: done")
    quoted = "<task>\n{{ instruction }}\n</task>" if template == "dispatch" else "Go on."
    write(examples.home.path / f"prompts/{template}.md", quoted)
    assert reply(examples, "dispatch", template).text == "Simulated 0 steps of login."


def test_it_gives_no_word_that_it_was_not_offered(examples):
    write(
        examples.home.path / "prompts/dispatch.md", "<task>{{ instruction }}\n</task> Say `Result: failed`."
    )
    assert "Result" not in reply(examples, "dispatch").text


def test_its_handover_has_only_the_sections_that_the_request_names(examples):
    assert sections.missing(reply(examples, "dispatch", "handover").call.input["content"]) == ()
    write(
        examples.home.path / "prompts/handover_request.md",
        "Write Status and Next Steps to\n{{ request.path }}",
    )
    written = reply(examples, "dispatch", "handover").call.input["content"]
    assert list(sections.split(written)) == ["Status", "Next Steps"]


def test_a_gate_holds_replies_back_from_its_step_on_and_while_its_file_exists(tmp_path):
    (gate := tmp_path / "ask.closed").touch()
    task = Message("user", f"sim: steps=2 gate={gate} after=1")
    first = respond([task])
    second = respond([task, Message("assistant", "", first.call), Message("result", "")])

    assert first.call.name == "Bash"  # No part of the path is taken for a word, such as `ask`.
    assert (first.is_held_back(), second.is_held_back()) == (False, True)
    gate.unlink()
    assert not second.is_held_back()
