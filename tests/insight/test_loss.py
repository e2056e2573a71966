"""What a summary or a handover drops."""

import time

import pytest

from tests.support.talk import ClaudeLog, call, neutral, read, run, say
from vnxd import insight
from vnxd.agents.transcripts.mentions import SummaryIndex

TRACEBACK = "Traceback (most recent call last):\n  File x\nKeyError: 'currency_code'\n=== 1 failed ==="
WORK = [
    say("user", "Migrate the orders table. Never drop a column!\n```\nsome pasted log\n```\nOk."),
    read("db/orders.py"),
    call("edit", path="db/schema.sql"),
    run("cat notes.txt", "notes"),
    run("alembic upgrade head", TRACEBACK, error=True),
    run("pytest -q tests/db"),
]


def dropped(loss):
    return [
        item for kind in (loss.files, loss.commands, loss.errors, loss.instructions) for item in kind.items
    ]


def test_each_compaction_answers_for_what_was_there_before_it():
    first = (
        "Migrating the orders table in orders.py. `alembic upgrade head` raised KeyError on currency_code."
    )
    transcript = neutral(*WORK, say("summary", first), read("new.py"), say("summary", "See new.py."))

    one, two = insight.compaction_losses(transcript).losses

    assert (one.files.before, one.commands.before, one.errors.before, one.instructions.before) == (3, 2, 1, 2)
    assert dropped(one) == ["db/schema.sql", "notes.txt", "pytest -q tests/db", "Never drop a column!"]
    assert dropped(two) == [
        "db/orders.py",
        "alembic upgrade head",
        "KeyError: 'currency_code'",
        "Migrate the orders table.",
    ]


def test_a_handover_is_held_to_the_same_measure():
    [loss] = insight.handover_loss(neutral(*WORK), "Changed schema.sql. Never drop columns.").losses
    assert loss.files.items == ["db/orders.py", "notes.txt"]
    assert loss.instructions.items == ["Migrate the orders table."]


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("a.py, x/init.py and y/init.py.", []),
        ("data.py, a.pyc and a.py.bak; init.py", ["a.py", "x/init.py", "y/init.py"]),
        ("`/repo/a.py:12` and xy/init.py", ["x/init.py", "y/init.py"]),
    ],
)
def test_a_file_is_named_by_its_whole_name_and_a_namesake_by_its_directory_too(text, lost):
    transcript = neutral(read("a.py"), read("x/init.py"), read("y/init.py"))
    assert insight.handover_loss(transcript, text).losses[0].files.items == lost


def test_many_files_are_looked_for_in_a_long_text_without_reading_it_for_each():
    paths = [f"/repo/part{number}/{name}" for number in range(2000) for name in ("a b.py", f"m{number}.py")]
    began = time.process_time()
    assert SummaryIndex(" and ".join(paths[2:]) + " more" * 20_000, "/repo").omits_files(paths) == paths[:2]
    assert time.process_time() - began < 1


PASTES = {
    "node": "TypeError: x is not a function\nat render (app.js:10:3)\n    at async Promise.all (index 0)",
    "python": 'Traceback (most recent call last):\n  File "a.py", line 3, in main\n    total = a + b\n'
    "KeyError: 'no such key'",
    "java": "Caused by: java.io.IOException: Broken pipe\n\tat com.shop.Cart.add(Cart.java:12)\n\t... 9 more",
    "go": "panic: runtime error\ngoroutine 1 [running]:\nmain.run(0x1, 0x2)\n\t/src/main.go:8 +0x1d",
    "a server": "2026-01-02 10:00:01 listening on port 80\ntrying again\n[10:00:02] GET /cart failed",
    "syslog": "Feb  9 09:56:48 host cron: job started\nWARN disk nearly full",
    "tags": "[Proxy] sent the request\n[Proxy] got no answer",
    "json": '{"level": "debug", "msg": "hook completed"}',
    "a compiler": "$ make all\nsrc/a.c:3:5: error: unknown type name\nnpm ERR! missing script",
    "tests": "=== RUN   TestCart\n--- FAIL: TestCart (0.1s)\nFAILED tests/test_a.py::test_b - assert 1 == 2",
}


@pytest.mark.parametrize("paste", PASTES.values(), ids=PASTES)
def test_pasted_output_is_no_instruction_and_the_words_around_it_are(paste):
    prompt = f"Why does it crash?\n{paste}\nKeep the old format.\n{paste}\nAdd a test"
    [loss] = insight.compaction_losses(neutral(say("user", prompt), say("summary", "Nothing"))).losses
    assert loss.instructions.items == ["Why does it crash?", "Keep the old format.", "Add a test"]


@pytest.mark.parametrize(
    "line",
    [
        "at most three retries",
        "[urgent] Keep the public API",
        "WARNING: never touch the billing tables",
        "Rename the flag;",
        "1. Look at app.js:10 first",
        "  - Use tabs (as the rest does)",
    ],
)
def test_an_instruction_that_looks_a_little_like_output_is_kept(line):
    assert insight.handover_loss(neutral(say("user", line)), "Nothing").losses[0].instructions.before == 1


def test_a_prompt_that_claude_code_made_is_no_instruction():
    log = ClaudeLog()
    log.add("user", "Mend the roof", origin={"kind": "human"})
    log.add("user", "Check the build again", promptSource="system")
    log.add("user", "The helper has finished", origin={"kind": "task-notification"})
    assert dropped(insight.handover_loss(bytes(log), "Nothing").losses[0]) == ["Mend the roof"]


def test_of_a_dispatch_only_its_task_is_an_instruction():
    prompts = (
        "[vnxd #4: dispatch a]\nCarry out the task.\n<task>\nMend the roof\n</task>",
        "[vnxd #5: result a]\nSay so now",
    )
    transcript = neutral(*(say("user", each) for each in prompts))
    assert dropped(insight.handover_loss(transcript, "Nothing").losses[0]) == ["Mend the roof"]
