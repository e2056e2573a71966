"""Which request an answer may reach, with hooks, screens and logs written by hand."""

import json
import subprocess
import time

import pytest

from vnxd.agents.claude.dialogs import ClaudeDialogs
from vnxd.agents.codex.dialogs import CodexDialogs
from vnxd.agents.live.dialogs import Keys
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.agents.live.requests import Requests
from vnxd.agents.transcripts.calls import Call, CallEnd
from vnxd.core.model.requests import Answer, SettledBy

YES = Answer(allow=True)


def dialog(command):
    shown = command.replace("\n", "\n  ")
    options = "› 1. Yes, proceed (y)\n  2. Yes, and don't ask again (p)\n  3. No, and tell Codex what to do"
    return f"  Would you like to run the following command?\n\n  $ {shown}\n\n{options}\n"


class Terminal:
    def __init__(self, path, dialogs):
        self.path, self.dialogs, self.screen, self.ends, self.now = path, dialogs, "", [], time.time()
        LaunchDirectory(path).create()
        self.restart()

    def restart(self):
        self.launch_dir = LaunchDirectory(self.path)
        self.requests = Requests(self.launch_dir, self.dialogs)

    def ask(self, command, call_id):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        self.launch_dir.announce("PreToolUse", **call, tool_use_id=call_id)
        self.launch_dir.announce("PermissionRequest", **call)

    def look(self, screen=None, seconds=2):
        self.screen, self.now = self.screen if screen is None else screen, self.now + seconds
        for event in self.launch_dir.read():
            self.requests.hear(event, other_process=False)
        self.requests.see(self.now, self.screen)
        self.requests.follow(self.now, self.ends, in_dialog=bool(self.screen))
        return self.requests.open

    def keys(self, request, answer=YES, screen=None):
        self.look()
        self.requests.answer(request.id, answer, self.now)
        return self.requests.next_keys(request.id, screen or self.screen, self.now)

    def end(self, call_id, **fields):
        self.ends.append(CallEnd(self.now, Call("Bash", {}, call_id), **fields))


@pytest.fixture
def codex(tmp_path):
    return Terminal(tmp_path / "T1/1", CodexDialogs())


@pytest.fixture
def claude(tmp_path):
    return Terminal(tmp_path / "it's T1/1", ClaudeDialogs())


def test_an_identical_call_is_another_request_even_if_the_daemon_missed_the_change(codex):
    codex.ask("make", "c1")
    (first,) = codex.look(dialog("make"))
    codex.end("c1", allowed=True)
    codex.ask("make", "c2")
    codex.restart()
    (second,) = codex.look()

    assert (second.id != first.id, second.fingerprint) == (True, first.fingerprint)
    assert codex.keys(first) is None
    assert codex.requests.ending(first.id).by is SettledBy.TERMINAL
    assert codex.keys(second)[0] == Keys("1")


def test_a_question_outlasts_a_restart_although_an_earlier_turns_end_is_read_again(codex):
    given = {"questions": [{"id": "q", "question": "Which?", "options": [{"label": "Red"}]}]}
    codex.launch_dir.announce("Stop")
    codex.launch_dir.announce("PreToolUse", tool_name="request_user_input", tool_input=given, tool_use_id="c")
    (request,) = codex.look("  Question 1/1\n  Which?\n  › 1. Red\n  enter to submit\n")
    codex.restart()

    assert [codex.look() for _ in range(5)] == [(request,)] * 5
    assert codex.keys(request, Answer(allow=True, choices=(1,)))[0].key == "1"


@pytest.mark.parametrize("other", ["ls", "rm -r src; echo $ ls", "rm -r src; echo $ ls\n1. Yes, proceed"])
def test_no_key_is_pressed_while_the_screen_could_be_another_request(codex, other):
    codex.ask("ls", "c1")
    codex.ask(other, "c2")
    for _ in range(3):
        listed = codex.look(dialog(other))
    assert [each.answerable for each in listed] == [False, False]
    assert [codex.keys(each) for each in listed] == [None, None]


def test_no_key_is_pressed_if_the_screen_or_the_journal_has_changed_since_the_last_look(codex):
    codex.ask("make", "c1")
    (request,) = codex.look(dialog("make"))
    assert codex.keys(request, screen=dialog("make clean")) is None
    codex.ask("make", "c2")
    assert codex.requests.next_keys(request.id, codex.screen, codex.now) is None


@pytest.mark.parametrize(("queued", "names"), [(False, 4), (True, 1)])
def test_an_ignored_key_is_repeated_only_if_it_can_fall_on_nothing_else_and_is_then_given_up(
    codex, queued, names
):
    codex.ask("make", "c1")
    if queued:
        codex.ask("make clean", "c2")
    (request,) = codex.look(dialog("make"))
    steps = [codex.keys(request) for _ in range(12)]
    assert len({step[1] for step in steps if step}) == names
    assert steps[-1] is None
    assert not codex.look()[0].answerable


def test_a_person_who_was_quicker_is_named_although_vnxd_had_pressed_its_key(codex):
    codex.ask("make", "c1")
    (request,) = codex.look(dialog("make"))
    assert codex.keys(request, Answer(allow=False))[0] == Keys("3")
    codex.end("c1", allowed=True)
    assert codex.look("") == ()
    ending = codex.requests.ending(request.id)
    assert (ending.by, ending.allowed) == (SettledBy.TERMINAL, True)


def test_a_dialog_that_is_drawn_before_its_hook_reports_is_not_yet_an_unknown_one(claude):
    claude.launch_dir.announce("PreToolUse", tool_name="Bash", tool_input={"command": "make"})
    claude.look("", seconds=10)
    claude.look("Do you want to proceed?")
    assert claude.requests.expects_change
    claude.look(seconds=3)
    assert not claude.requests.expects_change
    claude.restart()
    claude.look()
    assert not claude.requests.expects_change


def test_a_dialog_that_is_drawn_while_the_hook_decides_is_listed_only_if_it_stays(claude):
    screen = " Bash command\n╌╌╌\n make\n╌╌╌\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n"
    claude.ask("make", "c1")

    assert claude.look(screen, seconds=1) == ()
    assert claude.requests.expects_change
    assert [each.answerable for each in claude.look()] == [True]


@pytest.mark.parametrize(("seconds_shown", "still_open"), [(0.4, ["ls", "make"]), (3, ["make"])])
def test_a_dialog_that_is_replaced_too_soon_to_have_been_answered_stays_open(
    codex, seconds_shown, still_open
):
    codex.ask("ls", "c1")
    codex.ask("make", "c2")
    codex.look(dialog("ls"))

    codex.look(dialog("make"), seconds=seconds_shown)

    assert [each.text for each in codex.look(seconds=10)] == still_open


def waiting_hook(terminal, **payload):
    command = terminal.launch_dir.command("PermissionRequest", waits=True)
    hook = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    hook.stdin.write(json.dumps({"tool_name": "Bash", "tool_input": {"command": "make"}} | payload))
    hook.stdin.close()
    return hook


@pytest.mark.timeout(60)
def test_each_waiting_hook_gets_only_its_own_reply_whole_and_after_a_restart(claude):
    words = 'No: "é" \\n 100%s\n' * 6000
    with waiting_hook(claude) as first:
        wait_for_hooks(claude, 1)
        with waiting_hook(claude) as second:
            wait_for_hooks(claude, 2)
            requests = claude.look("a dialog", seconds=60)
            claude.restart()
            assert claude.look() == requests
            for _ in range(2):
                claude.requests.answer(requests[1].id, Answer(allow=False, words=words), claude.now)
            assert json.load(second.stdout)["hookSpecificOutput"]["decision"]["message"] == words
        assert first.poll() is None
        claude.look("")
        claude.look(seconds=10)
        assert first.stdout.read() == ""
    assert names(claude) == []


def wait_for_hooks(terminal, count):
    while sum(map(terminal.launch_dir.is_waiting, names(terminal))) < count:
        time.sleep(0.01)


def names(terminal):
    return [path.name for path in (terminal.path / "waiting").iterdir()]


def test_a_subagents_hook_does_not_wait_without_a_daemon(claude):
    with waiting_hook(claude, agent_id="a1") as hook:
        assert hook.stdout.read() == ""


def test_a_fingerprint_follows_a_call_to_another_worktree_and_to_nothing_else():
    def fingerprint(tool, workspace="/w/T1", below="", **given):
        return Call(tool, given, cwd=workspace + below).fingerprint(workspace)

    remove = fingerprint("Bash", command="rm /w/T1/a", description="Tidy")
    assert remove == fingerprint("Bash", "/w/T2", command="rm /w/T2/a", description="Clean", timeout=5)
    assert remove != fingerprint("Bash", "/w/T2", command="rm /w/T1/a")
    assert remove != fingerprint("Bash", command="rm /w/T1/a", dangerouslyDisableSandbox=True)
    assert remove != fingerprint("Bash", below="/src", command="rm /w/T1/a")
    assert fingerprint("Write", file_path="a") == fingerprint("Write", "/w/T2", file_path="/w/T2/a")
    assert fingerprint("Write", file_path="/w/T10") != fingerprint("Write", "/w/T2", file_path="/w/T20")
    assert fingerprint("mcp__x__post", description="a") != fingerprint("mcp__x__post", description="b")


def test_a_commands_text_says_where_and_how_it_would_run():
    call = Call("Bash", {"command": "make", "dangerouslyDisableSandbox": True}, cwd="/w/src")
    assert call.text() + call.place("/w") == "make\n\n(outside the sandbox)\n\n(in /w/src)"
