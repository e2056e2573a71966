"""No text from an agent, a check, a screen, git or a person takes time that grows faster than the text."""

import contextlib
import re

import pytest

from tests.support import worst_cases
from tests.support.project import REPOSITORY
from vnxd import agents
from vnxd.agents.transcripts import mentions, patches, repetition, resets, shell
from vnxd.core.dispatch import result_line
from vnxd.core.errors import VnxdError
from vnxd.core.model.readings import Outcome, Turn
from vnxd.core.review import verdict_line
from vnxd.daemon import checks, screen_monitor, unrunnable
from vnxd.host import text, toml
from vnxd.host.masking import Secrets
from vnxd.host.worktrees import altered_tests, lost_changes
from vnxd.insight import pasted
from vnxd.prompts import sections
from vnxd.queue import formats
from vnxd.queue.fields import BadDispatch
from vnxd.queue.plans import checklist

SHORT_TEXTS = {
    ("agents/gemini/trace.py", "Exit Code|Signal"): "the last 300 characters of a result",
    ("cli/add_arguments.py", "md|txt"): "only matched against a whole word",
    ("core/dispatch/result_line.py", "will|would"): "the last 200 characters of a line",
    ("core/notation.py", "d(?:ays?)"): "a duration of up to 60 characters",
    ("daemon/launcher.py", "TERM_PROGRAM"): "a variable's name",
    ("daemon/unrunnable.py", "2>&1"): "a check's command",
    ("host/worktrees/branch_code.py", "egg-link"): "a file's name",
    ("insight/pasted.py", "Traceback"): "the first 200 characters of a line",
    ("queue/plans/checklist.py", "[*_"): "only matched at the start of an item",
    ("queue/scan.py", "___jb_"): "a file's name",
    ("sim/model.py", "handover"): "the simulated agent's own prompts",
}
"""The patterns that are not linear, by their file and a piece of each, with all that they are given."""


@pytest.mark.slow
def test_the_worst_cases_find_a_pattern_that_backtracks():
    for pattern in (r"[^\n]*\r(?!\n)", r"(?m)^\s*x", r"<a>.*?</a>", r"^(?:\w+ ?)+$"):
        assert worst_cases.slow_text(worst_cases.Use("", re.compile(pattern), "search")), pattern


@pytest.mark.slow
def test_every_regular_expression_is_linear():
    uses = worst_cases.uses()
    assert len(uses) > 300
    slow = [
        (use, found)
        for use in uses
        if not any(use.file == file and piece in str(use.pattern.pattern) for file, piece in SHORT_TEXTS)
        and (found := worst_cases.slow_text(use))
    ]
    assert not slow


def test_no_group_is_repeated_possessively():
    """Python 3.11.2, which Debian 12 has, can match `(?:ab)*+` wrongly. `(?>(?:ab)*)` means the same."""
    possessive = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert not [path for path in (REPOSITORY / "vnxd").rglob("*.py") if possessive.search(path.read_text())]


def check_output(output):
    shown = Secrets([{"API_KEY": "a" * 9 + "b"}]).mask(checks._plain(output))
    checks.last_line(shown)
    unrunnable.missing("cd app && python tests/run.py", shown, 1, {"PATH": "/usr/bin:/bin"})


def answer(message):
    turn = Turn(Outcome.ANSWERED, f"{message}\nResult: done\n{message}")
    verdict_line.summary(verdict_line.read(turn))
    return result_line.read(turn).summary


def screen(styled):
    screen_monitor.excerpt(styled)
    for name in ("claude", "codex", "gemini"):
        agents.get(name).read_screen(styled)


def tool_call(words):
    shell.parse.__wrapped__(words, "/")
    repetition.without_incidentals(words)
    resets.reset_time(words, 0)
    list(patches.writes(words, "/"))


def parse(content):
    with contextlib.suppress(BadDispatch):
        formats.parse("job.md", content.encode())


def dispatch_file(content):
    for whole in (content, f"---\n{content}\n---\nDo it.", f"[[TARGET:A]]\n{content}"):
        parse(whole)


def settings_file(content):
    with contextlib.suppress(ValueError):
        toml.loads(text.strip_web_formatting(content))


def plan(content):
    with contextlib.suppress(VnxdError, ValueError):
        checklist.read(f"- [ ] {content}")


def source_file(content):
    altered_tests.altered(content, f"{content}x")
    lost_changes.tokens(lost_changes.significant(content.split("\n")))


def handover(content):
    sections.split(content)
    mentions.stems(content)
    list(pasted.own_lines(content))


READERS = [check_output, answer, screen, tool_call, dispatch_file, settings_file, plan, source_file, handover]
RUNS = [
    *'\r\n a1/.-*`"\\([#─',
    *(" \n", "\r\n", "a.", "a/", "a: ", "\x1b[", "\x1b[1m\n", "1. ", "<<a ", "[[a:b]]\n", "def test_a():\n"),
    *("Result: done\n", "## Remaining Tasks\n", "sh: not found ", "sh: 1: a: not found\n"),
]


@pytest.mark.parametrize("read", READERS)
def test_a_long_run_is_read_in_linear_time(read):
    def seconds(run, size):
        return worst_cases.seconds(read, run * (size // len(run)), limit=3)

    slow = [
        run
        for run in RUNS
        if (long := seconds(run, 30_000)) > 0.1
        and min(long, seconds(run, 30_000)) > min(2.5, 25 * seconds(run, 3000))
    ]
    assert not slow


@pytest.mark.parametrize(
    ("head", "line"), [("", "\n"), ("Context: a\n", "an\n")], ids=["blank lines", "a long header"]
)
def test_a_manager_block_of_many_lines_is_read_in_linear_time(head, line):
    def seconds(count):
        content = f"[[TARGET:A]]\n{head}{line * count}Instruction: Do it."
        return worst_cases.seconds(parse, content, limit=20)

    assert min(seconds(300_000), seconds(300_000)) < 30 * seconds(30_000)


def test_a_checks_carriage_returns_leave_the_last_state_of_the_line():
    output = "1%" + "\r" * 60_000 + "100%\r\ndone\n"
    assert worst_cases.seconds(check_output, output) < 0.1
    assert checks._plain(output) == "100%\ndone\n"
