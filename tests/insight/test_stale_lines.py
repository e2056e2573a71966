"""The usual measure of rot, in which only the lines that are stale or shown again count."""

import json
import time

import pytest

from tests.support.talk import ClaudeLog, call, counts, neutral, run, say
from vnxd import insight

LINE_TOKENS = 10


def text(first=1, last=100, word="line"):
    return "".join(
        f"{word} {number}".ljust(4 * LINE_TOKENS - 1, ".") + "\n" for number in range(first, last + 1)
    )


def read(first=None, last=100, shown=None):
    asked = {"offset": first, "limit": last - first + 1} if first else {}
    return call("read", shown or text(first or 1, last), path="a.py", **asked)


def edit(old, new="other", **more):
    return call("edit", path="a.py", old=old, new=new, **more)


def dead_lines(transcript):
    categories = insight.analyse(transcript).categories
    return {key: round(each.tokens / LINE_TOKENS) for key, each in categories.items() if each.count}


def stale(lines):
    return {"superseded_read": lines}


IDIOM = "if err != nil {\n\treturn err\n}\n"
CASES = {
    "one line edited": ([read(), edit(text(7, 7))], stale(1)),
    "a part of a line edited": ([read(), edit("line 7.")], stale(1)),
    "lines that an edit only quotes": ([read(), edit(text(5, 15), text(5, 9) + text(13, 15))], stale(3)),
    "an edit that only adds": ([read(), edit(text(7, 7), text(7, 7) + "more")], {}),
    "an edit of what was not read": ([read(1, 20), edit(text(50, 60))], {}),
    "an edit of an edit": ([read(), edit(text(7, 7)), edit(text(5, 6) + "other\n" + text(8, 12))], stale(8)),
    "several edits in one call": (
        [read(), call("MultiEdit", path="a.py", edits=[{"old_string": text(n, n)} for n in (3, 9)])],
        stale(2),
    ),
    "an edit that failed": ([read(), call("edit", "no match", True, path="a.py", old=text(7, 7))], {}),
    "edited, and read again": ([read(), edit("x"), read()], stale(100)),
    "edited, and a part read again": ([read(), edit(text(7, 7)), read(41, 60)], stale(21)),
    "a part that an edit has moved": ([read(), edit("x"), read(71, 90, text(41, 60))], stale(20)),
    "other lines at the same numbers": ([read(41, 60), edit("x"), read(41, 60, text(1, 20))], {}),
    "an idiom at another place": ([read(1, 9, text(1, 6) + IDIOM), read(50, 53, IDIOM + text(53, 53))], {}),
    "a twin in an unchanged file": ([read(1, 20), read(61, 80, text(1, 20))], {}),
    "reads that overlap": ([read(1, 60), read(41, 100)], {"duplicate_read": 20}),
    "each line dies once": ([read(), *[edit("x"), read(41, 60)] * 3], stale(60)),
    "written anew": ([read(), call("write", path="a.py", content="x")], stale(100)),
    "written anew by the shell": ([read(), run("cat > a.py <<E\nx\nE")], stale(100)),
    "deleted": ([read(), run("rm a.py")], stale(100)),
    "appended to": ([read(), run("echo x >> a.py")], {}),
    "moved": ([read(), run("mv a.py b.py")], {}),
    "changed who knows where": ([read(), run("sed -i s/a/b/ a.py")], {}),
    "formatted, and read again": ([read(), run("make format"), read(shown=text(word="new"))], stale(100)),
    "a read that was cut": ([read(), edit("x"), run("cat a.py", "…90 lines truncated…")], {}),
    "large output that is not quoted": ([run("git diff", text()), say("assistant", "Looks right.")], {}),
}


@pytest.mark.parametrize(("parts", "expected"), CASES.values(), ids=CASES)
def test_only_lines_that_are_stale_or_shown_again_count(parts, expected):
    assert dead_lines(neutral(*parts)) == expected


def test_one_changed_line_condemns_the_whole_read_only_by_the_strict_measure():
    log = ClaudeLog()
    log.call("Read", {"file_path": "a.py"}, "\n".join(f"{n:6}→value_{n} = {n}" for n in range(1, 501)))
    log.call("Edit", {"file_path": "a.py", "old_string": "value_1 = 1", "new_string": "value_1 = 2"}, "ok")
    assert 0 < insight.analyse(bytes(log)).rot_pct < 0.5
    assert insight.analyse(bytes(log), strict=True).rot_pct > 98


def codex(*payloads):
    kinds = {"token_count": "event_msg", "patch_apply_end": "event_msg", None: "turn_context"}
    rows = (
        {
            "timestamp": "2026-01-01T00:00:00Z",
            "type": kinds.get(each.get("type"), "response_item"),
            "payload": each,
        }
        for each in ({"model": "gpt-5.5", "cwd": "/p"}, *payloads)
    )
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def command(words, output, call_id="c"):
    given = json.dumps({"cmd": words})
    return (
        {"type": "function_call", "call_id": call_id, "name": "exec_command", "arguments": given},
        {"type": "function_call_output", "call_id": call_id, "output": f"Exit code: 0\nOutput:\n{output}"},
    )


HUNK = f"@@\n {text(6, 6)}-{text(7, 7)}-{text(8, 8)}+other\n {text(9, 9)}"


@pytest.mark.parametrize(
    ("patch", "output", "expected"),
    [
        (f"Add File: b.py\n+x\n*** Update File: a.py\n{HUNK}", "Success.", stale(2)),
        ("Delete File: a.py\n", "Success.", stale(100)),
        (f"Update File: a.py\n{HUNK}", "apply_patch verification failed", {}),
    ],
    ids=["updates", "deletes", "fails"],
)
def test_a_patch_of_codexs_makes_the_lines_that_it_removes_stale(patch, output, expected):
    given = f"*** Begin Patch\n*** {patch}*** End Patch"
    patching = {"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": given}
    patched = {"type": "custom_tool_call_output", "call_id": "p", "output": output}
    assert dead_lines(codex(*command("cat a.py", text()), patching, patched)) == expected


def test_a_patch_that_went_through_the_shell_is_known_by_its_event():
    called, returned = command("apply_patch <<E", "Success.", "p")
    changes = {"/p/a.py": {"type": "update", "unified_diff": HUNK}}
    ended = {"type": "patch_apply_end", "call_id": "p", "success": True, "changes": changes}
    assert dead_lines(codex(*command("cat a.py", text()), called, ended, returned)) == stale(2)


@pytest.mark.parametrize("count_is_last", [True, False])
def test_codexs_count_is_of_the_request_whether_it_comes_before_or_after_the_tools_output(count_is_last):
    payloads, size = [], 10_000
    for step, tokens in enumerate([8000, 100, 8000, 100, 0]):
        called, returned = command(f"step{step}", "abc " * tokens)
        usage = {"input_tokens": size}
        count = {"type": "token_count", "info": {"last_token_usage": usage, "total_token_usage": usage}}
        payloads += [called, returned, count] if count_is_last else [called, count, returned]
        size += tokens + 12
    report = insight.analyse(codex(*payloads))
    assert (report.scale, report.overhead_tokens) == (1, 10_000)
    assert report.unlogged_tokens < 20


def test_many_edits_and_reads_of_one_long_file_take_time_in_proportion():
    def seconds(rounds):
        rounds_of_work = (
            edit(text(n * 10, n * 10 + 3)) + read(n * 10, n * 10 + 19, text(n * 10, n * 10 + 9) + "}\n" * 10)
            for n in range(1, rounds)
        )
        transcript = neutral(read(1, rounds * 10), *rounds_of_work)
        began = time.process_time()
        assert counts(transcript)["superseded_read"] >= 1
        return time.process_time() - began

    assert seconds(4000) < 24 * seconds(500)
