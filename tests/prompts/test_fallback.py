"""A handover rebuilt from logs of the shapes that real sessions have."""

import json

import pytest

from tests.support.talk import ClaudeLog
from vnxd.agents.transcripts.source import Source
from vnxd.prompts import handover, sections


@pytest.fixture
def rebuilt(home):
    return lambda log: handover.rebuild(Source(bytes(log), "session.jsonl"), home, home.root)


def conversation(*prompts):
    log = ClaudeLog()
    for each in prompts:
        log.add("user", each)
    log.answer("Looking.")
    return log


def command(name, arguments=""):
    return f"<command-name>/{name}</command-name>\n<command-args>{arguments}</command-args>"


@pytest.mark.parametrize(
    "before",
    [
        [command("clear")],
        [command("model", "opus"), "<local-command-stdout>Set</local-command-stdout>"],
        ["<bash-input>ls</bash-input>", "<bash-stdout>a.py</bash-stdout>"],
        ["<ide_opened_file>The user opened a.py</ide_opened_file>"],
    ],
)
def test_the_task_is_the_first_thing_that_was_asked_of_the_agent(rebuilt, before):
    status = sections.split(rebuilt(conversation(*before, "Fix the greeting.")))["Status"]
    assert status.endswith("was asked:\n> Fix the greeting.")


def test_a_skill_that_the_agent_takes_up_is_the_task_with_its_text(rebuilt):
    log = ClaudeLog()
    log.add("user", command("review", "PR 7"))
    log.add("user", "Read each comment, and answer it.", isMeta=True)
    log.answer("Looking.")
    status = sections.split(rebuilt(log))["Status"]
    assert "> /review PR 7" in status
    assert status.endswith("> Read each comment, and answer it.")


def test_a_headless_prompt_is_the_task(rebuilt):
    log = ClaudeLog()
    log.add("user", "[vnxd #5: dispatch a]\n<task>\nPort it.\n</task>", rowSource="local", promptSource="sdk")
    assert sections.split(rebuilt(log))["Status"].endswith("was asked:\n> Port it.")


@pytest.mark.parametrize(("steps", "cut"), [(200, False), (2000, True)])
def test_a_long_task_keeps_its_last_rule_and_a_cut_says_where_the_rest_is(rebuilt, steps, cut):
    plan = "".join(f"{number}. Move that module into its package.\n" for number in range(steps))
    status = sections.split(rebuilt(conversation(f"{plan}Never touch the database.")))["Status"]
    assert status.endswith("> Never touch the database.")
    assert ("left out here. The whole text is in session.jsonl]" in status) == cut


@pytest.mark.parametrize(
    "summary",
    [
        "Pending: translate it into Welsh.",
        "6. Fixes:\n  Much.\n7. **Pending Tasks**:\n  translate it into Welsh.\n8. Current Work:\n  Lots.",
        "<state_snapshot><task_state>translate it into Welsh.</task_state>Much.</state_snapshot>",
    ],
)
def test_a_compactions_summary_takes_the_place_of_the_first_prompt(rebuilt, summary):
    log = conversation("What does this do?")
    log.add("system", subtype="compact_boundary")
    log.add("user", summary, isCompactSummary=True)
    log.answer("Carrying on.")

    found = sections.split(text := rebuilt(log))

    assert summary.splitlines()[-1] in found["Status"]
    assert "What does this do?" not in found["Status"]
    assert found["Remaining Tasks"].endswith("since:\n> translate it into Welsh.")
    assert "What does this do?" in text.partition("What Your User Typed")[2]


def test_a_request_that_was_cut_off_remains_with_what_it_replied_to_and_the_last_failure(rebuilt):
    log = conversation("Tidy up.")
    log.answer("Shall I drop the old table?")
    log.add("user", "yes")
    log.call("Bash", {"command": "make drop"}, "Exit code 2\nno such table")
    log.rows[-1]["message"]["content"][0]["is_error"] = True

    remaining = sections.split(rebuilt(log))["Remaining Tasks"]

    for words in ("latest request: yes", "> Shall I drop the old table?", "> no such table"):
        assert words in remaining


def test_a_dispatch_with_no_todo_list_has_the_step_that_it_was_at_or_what_it_named_as_left(rebuilt):
    log = conversation("[vnxd #5: dispatch a]\n<task>\nPort it.\n</task>")
    log.answer("Now the parser.")
    log.read()
    assert sections.split(rebuilt(log))["Remaining Tasks"].endswith("at this step: Now the parser.")
    log.answer("The parser is ported.\n\n**Next steps:**\n- The lexer")
    assert sections.split(rebuilt(log))["Remaining Tasks"].endswith("still to do:\n> - The lexer")


def test_the_files_that_an_older_codex_patched_are_listed(rebuilt):
    patch = "*** Begin Patch\n*** Add File: a.py\n+x = 1\n*** End Patch"
    rows = [
        ("turn_context", {"cwd": "/p"}),
        (
            "response_item",
            {"type": "custom_tool_call", "call_id": "c", "name": "apply_patch", "input": patch},
        ),
        (
            "event_msg",
            {"type": "patch_apply_end", "call_id": "c", "success": True, "changes": {"/p/a.py": {}}},
        ),
        (
            "response_item",
            {"type": "custom_tool_call_output", "call_id": "c", "output": "Exit code: 0\nOutput:\n"},
        ),
    ]
    log = "\n".join(
        json.dumps({"timestamp": "2026-01-01T00:00:00Z", "type": a, "payload": b}) for a, b in rows
    )
    assert sections.split(rebuilt(log.encode()))["Files Modified"] == "- /p/a.py"
