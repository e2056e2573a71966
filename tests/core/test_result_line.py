"""How the agent's word is read from its turn."""

import time

import pytest

from vnxd.core.dispatch import result_line
from vnxd.core.model.readings import Outcome, Remark, Turn


def read(message, *earlier, **options):
    remarks = tuple(each if isinstance(each, Remark) else Remark(each) for each in earlier)
    return result_line.read(Turn(Outcome.ANSWERED, message, earlier=remarks), **options)


DECORATED = [
    "Result: {}",
    "All green.\r\n\r\nResult: {}\r\n",
    "**Result: {}**",
    "**Result:** {}.",
    "**Result**: `{}`",
    "__Result:__ _{}_",
    "- `Result: {}`\n\nAnything else?",
    "### Result: {}",
    "3. Result: {}",
    "RESULT:{}",
    "Result：{}",
    "Result — {}",
    "Final result: {}",
    "🎯 Result: 👉 **{}** 🎉",
    "Result: :rocket: {}",
    "Result: [{}]",
    'Result: "{}"',
    "<b>Result:</b> {}",
    "```\nResult: {}\n```",
    "```Result: {}```",
]


@pytest.mark.parametrize("word", ["done", "blocked", "failed"])
@pytest.mark.parametrize("form", DECORATED)
def test_decoration_is_read_generously(form, word):
    assert read(form.format(word)).word == word
    assert read(form.format(word.upper())).word == word


@pytest.mark.parametrize(
    ("message", "word"),
    [
        ("Result: ❌ failed", "failed"),
        ("Result: ✅ done", "done"),
        ("All tests pass. Result: done", "done"),
        ("Result: done (12 passed, 0 failed)", "done"),
        ("Result: done\n\nThe previously failing test now passes.", "done"),
        ("Result: blocked waiting for the key", "blocked"),
        ("Result: done — all 12 tests pass (12/12)", "done"),
        ("The two failing tests are mended.\nResult: done\nNothing failed in the last run.", "done"),
        ("The log said:\n```\nran 3\nResult: failed\n```\nThat is mended.\nResult: done", "done"),
        ("**Result:** blocked, as I need a key", "blocked"),
        ("Result: blocked on the missing key", "blocked"),
        ("Result: failed (two tests are red)", "failed"),
        ("Result: done\n\nOn second thoughts:\nResult: failed", "failed"),
        ("Result: failed\n`Result: done` would be untrue.", "failed"),
        ("Result: failed\n> Result: done", "failed"),
    ],
)
def test_a_clear_word_counts(message, word):
    assert read(message).word == word


@pytest.mark.parametrize(
    "message",
    [
        "",
        "I stopped half way.",
        "I will end with Result: done when I am finished.",
        "Result: doneness",
        "Result: not done",
        "Result: mostly done",
        "Result: done?",
        "Result: done-ish",
        "Result: done (I think)",
        "Result: done, except for the tests",
        "Result: done if CI agrees",
        "Result: done for the API half",
        "Result: done (3 of 5 tests pass)",
        "Result: ❌ done",
        "Result: ~~done~~",
        "- [ ] Result: done",
        "Result: done | blocked | failed",
        "Result: failed or done",
        "Result: failed tests are all mended",
        "`Result: done` would be untrue.",
        '"Result: done"',
        "> Result: done",
        "The template is:\n```\nSummary\nResult: done\n```",
        "Result: failed\nResult: done",
        "Result: done\n`Result: done` was too quick.",
        "Result: done\nActually, two tests still fail.",
        "Result: done, 0 tests pass",
        "Result: done (50%)",
        "I could not finish. When the tests pass I will end with:\n\n`Result: done`",
        "Part 1\nResult: done\nPart 2\nResult: pending",
        "Result: done\n(except for the migration, which I skipped)",
        "Result: done\n\nI did not implement the second half.",
        "Result: done\nThe migration isn't finished, though.",
    ],
)
def test_a_word_that_is_qualified_quoted_or_contradicted_is_none(message):
    assert read(message).word is read(message, asked=True).word is None


@pytest.mark.parametrize("message", ["Result: done — added the endpoint", "Result: done (no changes needed)"])
def test_a_done_with_a_remark_counts_once_it_was_asked_for(message):
    assert (read(message).word, read(message).has_result_line) == (None, True)
    assert read(message, asked=True).word == "done"


def test_the_report_outlasts_the_request_for_a_result_line():
    account = read(
        "Result: done", "Looking.", Remark("It is at /v2.\nResult: done?", then_asked=True), asked=True
    )
    assert (account.word, account.text) == ("done", "It is at /v2.\nResult: done?\n\nResult: done")


def test_the_word_outlasts_an_answer_to_a_stop_hook():
    account = read("Noted.", "Looking.", "The tests stay red.\nResult: failed")
    assert (account.word, account.summary) == ("failed", "The tests stay red. Noted")
    assert read("Noted.", "Result: done").word == "done"
    assert read("Mended.\nResult: done", Remark("Result: failed", then_worked=True)).word == "done"
    assert read("As you wish.\nResult: done", "Result: failed").word is None
    assert read("You're right, 3 tests are red and I have no fix.", "Result: done").word is None
    assert read("Sorry, I was wrong.", "Result: done").word is None


def test_a_word_from_before_more_work_counts_only_once_it_was_asked_for():
    earlier = Remark("Result: done", then_worked=True)
    assert read("The linter is content.", earlier).word is None
    assert read("The linter is content.", earlier, asked=True).word == "done"
    assert read("The linter fails.", earlier, asked=True).word is None


@pytest.mark.parametrize("piece", ["*", " ", "Result: done\n", "```\n", "result:" + "*" * 30, "no "])
def test_a_huge_message_takes_time_in_proportion(piece):
    began = time.process_time()
    account = read("Result: done " + piece * (300_000 // len(piece)))
    assert len(account.summary) <= result_line.SUMMARY_CHARACTERS
    assert time.process_time() - began < 5


def test_a_summary_is_one_short_line_without_a_clear_result():
    assert read("Fixed the\nlogin test.\n\n**Result: done**").summary == "Fixed the login test"
    assert read("Result: done, except the test").summary == "Result: done, except the test"
    assert len(read("word " * 500).summary) == 200
