import json
import subprocess

import pytest
from msgspec.structs import replace

from vnxd.core.effects import CollectHandover, Deliver, Incomplete
from vnxd.core.model.terminal import Purpose
from vnxd.prompts import compose, handover, sections
from vnxd.prompts.library import Library

WHOLE = "".join(f"## {name}\nAbout {name.lower()}.\n\n" for name in sections.REQUIRED)


@pytest.mark.parametrize(
    "heading", ["# {}", "### 2. {}:", "**{}**", "## **{}**", "## ✅ {} (so far)", "**{}:** inline"]
)
def test_headings_are_found_however_a_model_dresses_them(heading):
    assert (
        sections.missing("\n".join(heading.format(name.upper()) + "\ntext" for name in sections.REQUIRED))
        == ()
    )


def test_a_heading_in_a_code_block_or_an_empty_skeleton_does_not_count():
    assert sections.missing(WHOLE.replace("## Next Steps", "```\n## Next Steps\n```")) == ("Next Steps",)
    assert sections.missing("\n".join(f"## {name}" for name in sections.REQUIRED)) == sections.REQUIRED


def test_background_has_what_was_learned_and_nothing_to_do():
    learned = sections.learned(
        WHOLE + "### Then\nDeploy.\n## Known Issues\n### Auth\nFlaky.\n## Todo\nShip it."
    )
    assert (
        learned == "## Completed Work\nAbout completed work.\n\n## Files Modified\nAbout files modified.\n\n"
        "## Known Issues\n### Auth\nFlaky."
    )


class Session:
    def __init__(self, home):
        self.home = home
        self.path = home.handovers / "x-T1-ROTATION-HANDOVER.md"
        self.transcript = home.root.parent / "session.jsonl"
        self.job = CollectHandover(
            path=str(self.path),
            terminal="T1",
            provider="claude",
            session_id="s1",
            transcript_path=str(self.transcript),
            dispatch_id="job",
            why="hard_limit",
            rotation_id="r7",
            context_tokens=151_000,
            background=("npm run dev",),
        )

    def say(self, role, content):
        with self.transcript.open("a") as file:
            file.write(json.dumps({"type": role, "message": {"content": content}}) + "\n")

    def call(self, name, given, result="ok", error=False):
        self.say("assistant", [{"type": "tool_use", "id": str(given), "name": name, "input": given}])
        if result:
            self.say(
                "user",
                [{"type": "tool_result", "tool_use_id": str(given), "content": result, "is_error": error}],
            )

    def collect(self, **changes):
        return handover.collect(
            replace(self.job, **changes), self.home, self.home.root, Library(self.home.path / "prompts")
        )


@pytest.fixture
def session(home):
    return Session(home)


def test_the_agents_handover_is_kept_whole_and_gains_one_footer(session):
    session.path.write_text(WHOLE)
    first = session.collect()
    text = session.path.read_text()
    assert first.source == "agent"
    assert text.startswith(WHOLE)
    for fact in ("Dispatch: job", "Rotation: r7", "151,000 tokens", str(session.home.ledger), "npm run dev"):
        assert fact in text
    assert session.collect() == first


def test_a_missing_section_gets_one_chance_and_the_attempt_is_never_lost(session):
    session.path.write_text(WHOLE.replace("## Next Steps", ""))
    assert session.collect(may_mend=True) == Incomplete(("Next Steps",))
    first = session.collect()
    assert first.source == "fallback"
    assert session.collect() == first
    assert "> About remaining tasks." in session.path.read_text()


def test_a_final_message_serves_only_if_it_is_a_handover(session):
    assert session.collect(final_message=WHOLE, may_ask_for_file=True).source == "final_message"
    session.path.unlink()
    assert session.collect(final_message="Sure!", may_ask_for_file=True) == Incomplete(())
    assert session.collect(final_message="Sure!").source == "fallback"


@pytest.mark.parametrize(("why", "warned"), [("terminal_lost", True), ("agent_exited", False)])
def test_a_successor_is_warned_that_a_power_cut_may_have_undone_what_the_log_shows(session, why, warned):
    session.call("Edit", {"file_path": "app.py"})
    session.collect(why=why)
    assert ("power cut" in sections.split(session.path.read_text())["Remaining Tasks"]) == warned


def test_the_fallback_has_this_dispatchs_work_notes_git_and_the_earlier_handover(session, home):
    subprocess.run(["git", "init", "-q", home.root], check=True)
    (home.root / "new.py").touch()
    home.notes("job").parent.mkdir()
    home.notes("job").write_text("## Status\nUse SQLite.")
    (home.handovers / "earlier.md").write_text(WHOLE)
    session.call("Bash", {"command": "other-dispatch"})
    session.say("user", "[vnxd #9: dispatch job]")
    session.call("Edit", {"file_path": "app.py"})
    session.call("Bash", {"command": "pytest"}, "Exit code 1", error=True)
    session.call("Bash", {"command": "never-ran"}, "PreToolUse:Bash hook error", error=True)
    session.call(
        "TodoWrite",
        {
            "todos": [
                {"content": "Done it", "status": "completed"},
                {"content": "Add docs", "status": "pending"},
            ]
        },
    )
    session.call("Bash", {"command": "make deploy"}, result=None)

    session.collect(earlier_path=str(home.handovers / "earlier.md"))

    text = session.path.read_text()
    found = sections.split(text)
    assert found["Completed Work"].startswith("About completed work.")
    assert found["Completed Work"].endswith("- (failed) pytest")
    assert found["Remaining Tasks"].endswith("took effect: make deploy\n- Add docs")
    assert "- app.py" in found["Files Modified"]
    assert "?? new.py" in found["Files Modified"]
    assert "Use SQLite." in found["Decisions"]
    assert not any(word in text for word in ("other-dispatch", "never-ran", "Done it"))


def test_work_done_after_the_handover_was_written_is_added_to_it(session):
    session.path.write_text(WHOLE)
    session.call("Bash", {"command": "before"})
    session.call("Write", {"file_path": str(session.path)})
    session.call("Bash", {"command": "git push"})
    session.collect()
    assert "After This Handover Was Written\n- git push\n\n" in session.path.read_text()


def test_a_template_can_be_overridden_and_a_broken_one_is_passed_over(home):
    library, override = Library(home.path / "prompts"), home.path / "prompts/no_tools.md"
    shipped = library.render("no_tools.md")
    override.parent.mkdir()
    override.write_text("Hands off.")
    assert library.render("no_tools.md") == "Hands off."
    override.write_text("{{ unknown }}")
    assert library.render("no_tools.md") == shipped


def test_the_files_todos_and_notes_that_a_handover_misses_are_added(session, home):
    session.path.write_text(WHOLE + "I edited named.py, and the docs must be added.")
    home.notes("job").parent.mkdir()
    home.notes("job").write_text("Use SQLite.")
    for path in (home.root / "named.py", home.root / "src/forgotten.py", home.notes("job")):
        session.call("Edit", {"file_path": str(path)})
    session.call("TodoWrite", {"todos": ["Docs must be added", "Profile the lexer"]})

    assert session.collect() == session.collect()

    text = session.path.read_text()
    added = sections.split(text.partition(sections.FOOTER)[2])
    assert added == {
        "Files Modified": "- src/forgotten.py",
        "Remaining Tasks": "- Profile the lexer",
        "Decisions": "> Use SQLite.",
    }
    assert "forgotten.py" in sections.learned(text)
    assert "lexer" not in sections.learned(text)


def test_files_and_decisions_outlast_one_crash_after_another(session, home):
    earlier = None
    for number in range(3):
        session.transcript.unlink(missing_ok=True)
        session.say("assistant", f"Decision: choice {number}")
        session.call("Edit", {"file_path": f"file{number}.py"})
        path = home.handovers / f"{number}-T1-ROTATION-HANDOVER.md"
        session.collect(path=str(path), earlier_path=earlier)
        earlier = str(path)

    found = sections.split(path.read_text())
    assert found["Files Modified"] == "- file0.py\n- file1.py\n- file2.py"
    assert found["Decisions"] == "> choice 0\n> choice 1\n> choice 2"


def test_a_dispatchs_fallback_has_its_task_even_without_a_log(session, home):
    home.instruction("job").parent.mkdir()
    home.instruction("job").write_text("Port it.\n" + "Details.\n" * 1000 + "Never push.")
    session.collect()
    status = sections.split(session.path.read_text())["Status"]
    assert "> Port it." in status
    assert f"The whole text is in {home.instruction('job')}]" in status
    assert status.endswith("> Never push.")


def test_a_persons_words_go_whole_through_every_rotation_and_a_long_paste_goes_by_file(session, home):
    rule, log = "Never push.\n## Next Steps\n  [vnxd #3: handover] is odd", "trace line\n" * 5000
    session.say("user", rule)
    session.say("user", log)
    session.say("user", "<bash-stdout>not typed</bash-stdout>")
    session.path.write_text(WHOLE + "## Known Issues\nFlaky.")
    session.collect(personal=True, dispatch_id=None)
    session.transcript.unlink()
    session.say("user", f"[vnxd #8: bootstrap]\n{session.path.read_text()}")
    refusal = "The user doesn't want to proceed with this tool use. To proceed, the user said:\nUse tabs."
    session.call("Edit", {"file_path": "a.py"}, refusal, error=True)
    path = home.handovers / "y-T0-ROTATION-HANDOVER.md"

    results = [session.collect(personal=True, dispatch_id=None, path=str(path)) for _ in range(2)]

    text, whole = path.read_text(), path.with_suffix(".typed.md")
    assert results[0] == results[1]
    assert text.endswith(
        f'All are in {whole}\n\n<message number="1">\n{rule}\n</message>\n[Left out: message 2]\n'
        '<message number="3">\nUse tabs.\n</message>\n'
    )
    assert log.strip() in whole.read_text()
    assert sections.with_additions(text)["Known Issues"] == "Flaky."
    assert "is odd" not in sections.with_additions(text)["Next Steps"]


def test_typed_words_that_quote_a_handovers_marks_reach_the_successor_whole(session, home):
    said = f"Why is {sections.FOOTER} in it, and <!-- typed by the user: a.json -->?"
    session.say("user", said)
    session.path.write_text(WHOLE)
    session.collect(personal=True, dispatch_id=None)
    given = {"terminal": "T0", "handover_path": str(session.path), "whole_handover": True}
    delivery = Deliver(launch=1, ref=7, purpose=Purpose.BOOTSTRAP, may_paste=True, **given)
    assert said in compose._inheritance(delivery, Library(home.path / "prompts"))["handover"]
