"""The six tests for dead weight by the strict measure, and what is still in the window."""

import pytest

from tests.support.talk import ClaudeLog, call, counts, lines, neutral, read, run, say
from vnxd.agents.transcripts import shell

LARGE = "\n".join(f"item_{number} is fine" for number in range(400))
DONE = say("assistant", "Done.")
EDIT = call("edit", path="a.py")
SEARCH = call("grep", "a.py:3", pattern="x")


def todo(*items):
    return call("todo", todos=list(items))


CASES = {
    "a read again": ([read(), read()], {"duplicate_read": 1}),
    "a part of what is held": ([read(), read(first=5, last=9)], {"duplicate_read": 1}),
    "what two reads hold between them": ([read(last=15), read(first=16), read()], {"duplicate_read": 1}),
    "a read that reaches further": ([read(last=20), read(first=10)], {}),
    "the same text of another file": ([read(), read("b.py")], {}),
    "another spelling of the path": ([read(), read("./lib/../a.py")], {"duplicate_read": 1}),
    "a read by the shell": ([read(), run("sed -n '2,4p' a.py", lines(2, 4))], {"duplicate_read": 1}),
    "unchanged by a command between": ([read(), run("make"), read()], {"duplicate_read": 1}),
    "changed by someone else": ([read(), read(word="new")], {}),
    "changed by a command": ([read(), run("make format"), read(word="new")], {"superseded_read": 1}),
    "edited, and read again": ([read(), EDIT, read()], {"superseded_read": 1}),
    "edited by the shell": ([read(), run("sed -i s/a/b/ a.py")], {"superseded_read": 1}),
    "an edit that failed": ([read(), call("edit", "no match", True, path="a.py")], {}),
    "a command that failed": ([read(), run("sed -i s/a/b a.py", "unterminated", True)], {}),
    "changed by a command that failed": (
        [read(), run("sed -i s/a/b/ a.py && make", error=True), read(word="new")],
        {"superseded_read": 1},
    ),
    "only touched": ([read(), run("touch a.py")], {}),
    "an edit of another file": ([read("b.py"), EDIT], {}),
    "the first match decides": ([read(), read(), EDIT], {"duplicate_read": 1, "superseded_read": 1}),
    "a search again": ([SEARCH, read(), run("git status"), SEARCH], {"repeated_tool_call": 1}),
    "a search after an edit": ([SEARCH, EDIT, SEARCH], {}),
    "a search after a command": ([SEARCH, run("make"), SEARCH], {}),
    "a search after a subagent": ([SEARCH, call("agent", prompt="Go"), SEARCH], {}),
    "a poll whose answer changed": ([run("ls", "a"), run("ls", "a b")], {}),
    "tests run twice in a row": ([run("pytest", "ok")] * 2, {"repeated_tool_call": 1}),
    "appending twice": ([run("echo x >> log")] * 2, {}),
    "todo lists": ([todo("a"), todo("a", "b"), todo("a")], {"stale_todo": 2}),
    "a todo list as a reminder": ([say("reminder", "a", kind="todo"), todo("a")], {"stale_todo": 1}),
    "reminders": ([say("reminder", "x", kind=kind) for kind in "abaa"], {"dead_reminder": 2}),
    "reminders without a kind": ([say("reminder", f"{n} tokens left") for n in (9, 8)], {"dead_reminder": 1}),
    "large output": ([run("pip list", LARGE), DONE], {"unreferenced_output": 1}),
    "output just too small": ([run("pip list", "x" * 3196), DONE], {}),
    "output just large enough": ([run("pip list", "x" * 3200), DONE], {"unreferenced_output": 1}),
    "output that is quoted": ([run("pip list", LARGE), DONE, say("assistant", "See item_7.")], {}),
    "output that a call uses": ([run("pip list", LARGE), run("echo $(rm item_7)")], {}),
    "output that only the user quotes": (
        [run("pip list", LARGE), say("user", "item_7?"), DONE],
        {"unreferenced_output": 1},
    ),
    "output with a word that the agent knew": (
        [run("touch item_7"), run("pip list", LARGE), DONE, run("touch item_7")],
        {"unreferenced_output": 1},
    ),
    "output that the reply echoes": (
        [run("touch item_7"), run("pip list", LARGE), say("assistant", "item_7 is there.")],
        {},
    ),
    "prose that is taken up": (
        [
            call("fetch", "penguins migrate southward " * 200),
            say("assistant", "So penguins migrate southward."),
        ],
        {},
    ),
    "a large file that is named later": (
        [call("read", LARGE, path="x/big.py"), say("assistant", "big.py.")],
        {},
    ),
    "output that the model has not seen yet": ([run("pip list", LARGE)], {}),
    "what a compaction took": ([read(), read(), say("summary", "So far."), read()], {}),
}


@pytest.mark.parametrize(("parts", "expected"), CASES.values(), ids=CASES)
def test_each_entry_gets_the_first_category_that_matches(parts, expected):
    assert counts(neutral(*parts), strict=True) == expected


@pytest.mark.parametrize(
    ("command", "first_line", "writes", "harmless"),
    [
        ("cat a", 1, "", True),
        ("cd /w && head -n 20 'a' 2>/dev/null", 1, "", True),
        ("nl -ba a | sed -n '10,20p'", 10, "", True),
        ("(cd /x); cat a # b > c", 1, "", True),
        ("cat < a", 1, "", True),
        ("cd $x && cat a", False, "", True),
        ("cat a b", False, "", True),
        ("cat a | wc -l", False, "", True),
        ("tail -5 a", None, "", True),
        ("grep '>' a; echo \"x > y\" 2>&1", False, "", True),
        ("echo $(make)", False, "", False),
        ("find . -name x -delete", False, "", False),
        ("git commit -m 'rm a'", False, "", False),
        ("cat > a <<'EOF'\nrm b > c\nEOF\ntouch d", False, "a d", False),
        ("cat > a <<< word\ntouch d", False, "a d", False),
        ("make | tee -a a && cp x b; mv c d", False, "a b c d", False),
        ("sed -i -e s/a/b/ -e s/c/d/ a b", False, "a b", False),
        ("sed -i '' s/a/b/ a; perl -pi -e 's/x/y/' b", False, "a b", False),
        ("git checkout main -- a; rm *.o $x", False, "a", False),
    ],
)
def test_what_a_command_plainly_does(command, first_line, writes, harmless):
    found = shell.parse(command, "/w")
    assert (found.read.first_line if found.read else False) == first_line
    assert found.read is None or found.read.path == "/w/a"
    assert (found.writes, found.harmless) == (tuple(f"/w/{each}" for each in writes.split()), harmless)


@pytest.mark.parametrize(
    "command",
    [
        "git restore --staged a.py",
        "git restore -S a.py",
        "git rm -r --cached a.py",
        "git rm -n a.py",
        "git mv --dry-run a.py b.py",
        "cp -t lib a.py",
        "cp -n b.py a.py",
        "tee b.py < a.py",
        "sed -i -e p -f a.py b.py",
        "make # b.py -> a.py",
        "# it's b.py -> a.py; rm a.py\nmake",
        "(cd lib && make); rm ../a.py",
        "(cd lib; rm a.py)",
        "cd lib | true; rm ../a.py",
        "cd $dir && rm ../a.py",
        "pushd lib; rm a.py",
        "{ cd lib; rm a.py; }",
        "test -f a.py || echo > a.py",
        "make || (echo no; rm a.py)",
        "test -f x && rm a.py; ls",
        "test -f x && rm a.py || true",
        "if false; then\nrm a.py\nfi",
        "clean() {\nrm a.py\n}",
        "[[ $x > a.py ]]",
        "cat <<\\EOF\nb.py -> a.py\nEOF",
        pytest.param(f"python -c 'b > a.py {'x' * 4000}'", id="a long quotation"),
        pytest.param(f"rm {'x' * 3992} a.py.bak", id="a long list"),
    ],
)
def test_a_command_that_may_have_left_a_file_alone_supersedes_no_read(command):
    assert counts(neutral(read(), run(command)), strict=True) == {}


@pytest.mark.parametrize(
    "command",
    [
        "git restore a.py",
        "git restore --staged --worktree a.py",
        "git restore -SW a.py",
        "git rm -f a.py",
        "echo '#' a#b $# > a.py # why",
        "# it's time\nrm a.py",
        "(cd lib && make); rm a.py",
        "(cd lib && rm ../a.py)",
        "echo $(cd lib; pwd) > a.py",
        "make || true; rm a.py",
        "make &&\n  rm a.py\n",
        "cd lib && rm ../a.py; make",
    ],
)
def test_a_command_that_plainly_changed_a_file_supersedes_its_read(command):
    assert counts(neutral(read(), run(command)), strict=True) == {"superseded_read": 1}


def test_a_subagents_lines_do_not_count():
    log = ClaudeLog()
    log.read()
    log.read(isSidechain=True)
    assert counts(bytes(log)) == {}


def test_what_a_rewind_took_back_does_not_count():
    log = ClaudeLog()
    _, kept = log.read()
    log.add("user", "Again.")
    log.read()
    log.add("user", "No, this instead.", parent=kept)
    assert counts(bytes(log)) == {}
    log.read()
    assert counts(bytes(log)) == {"duplicate_read": 1}


def test_what_a_compaction_kept_word_for_word_counts():
    log = ClaudeLog()
    log.read("/repo/b.py")
    head, tail = log.read()
    segment = {"preservedSegment": {"headUuid": head, "tailUuid": tail}}
    log.add("system", subtype="compact_boundary", compactMetadata=segment)
    log.read()
    log.read("/repo/b.py")
    assert counts(bytes(log)) == {"duplicate_read": 1}


def test_a_reminder_that_adds_to_another_or_is_about_another_file_is_alive():
    log = ClaudeLog()
    log.add("user", "Hello")
    for name in "ab":
        log.attach("deferred_tools_delta", f"Now there is {name}")
        log.attach("compact_file_reference", "Read before", filename=name)
        log.attach("hook_additional_context", f"{name} says so")
    assert counts(bytes(log)) == {}
    for items in (0, 1, 2):
        log.attach("task_reminder", "Mind your tasks", itemCount=items)
    assert counts(bytes(log)) == {"dead_reminder": 1, "stale_todo": 1}


def test_reminders_inside_messages_are_found_but_not_in_the_middle_of_a_file():
    log, reminder = ClaudeLog(), "<system-reminder>\nMind the gap.\n</system-reminder>"
    log.add("user", f"{reminder}\nHello")
    log.call("Read", {"file_path": "a"}, f"1\tone\n\n{reminder}\n")
    log.call("Read", {"file_path": "a"}, "1\tone")
    log.call("Read", {"file_path": "b"}, f"one\n{reminder}\ntwo")
    assert counts(bytes(log)) == {"dead_reminder": 1, "duplicate_read": 1}
