"""The guide "A night's work", run on the real Claude Code. `REWRITE_GUIDE=1` writes its output again."""

import os
import re
import shlex
import subprocess
import tomllib

import pytest

from tests.support.git import git, repository
from tests.support.project import REPOSITORY
from vnxd.sim.model import Call, Reply

GUIDE = REPOSITORY / "docs/a-nights-work.md"
COMMAND = re.compile(r"^\$ vnxd (.*)\n((?:(?!\$ |```).*\n)*)", re.M)
TOOLS = {
    "slug": ('"-".join(text.lower().split())', "A b", "a-b"),
    "shout": ("text.upper()", "a", "A"),
    "whisper": ("text.lower()", "A", "a"),
    "reverse": ("text[::-1]", "ab", "ba"),
    "initials": ('"".join(word[0] for word in text.split())', "Ab Cd", "AC"),
    "words": ("len(text.split())", "a b", 2),
    "lines": ("len(text.splitlines())", "a", 1),
    "squeeze": ('" ".join(text.split())', "a  b", "a b"),
    "quote": ('f"> {text}"', "a", "> a"),
    "title": ("text.title()", "a b", "A B"),
    "digits": ('"".join(filter(str.isdigit, text))', "a1", "1"),
    "truncate": ("text[:8]", "abcdefghi", "abcdefgh"),
}
CHANGED = ('text if len(text) <= 8 else text[:7] + "…"', "abcdefghi", "abcdefg…")


def respond(messages):
    """Write the tool that the latest task names, with its test, and run the tests."""
    at = max(number for number, each in enumerate(messages) if "<task>" in each.text)
    name = re.search(r"<task>\W*Add (\w+)", messages[at].text)[1]
    asked = "End a cut text with an ellipsis" in messages[at].text
    if messages[-1].kind == "result":
        remark = ", which cuts with no ellipsis" * (name == "truncate")
        said = "A cut text now ends with one." if asked else f"Added {name}{remark}."
        return Reply(21_000, text=f"{said}\n\nResult: done")
    body, given, expected = CHANGED if asked else TOOLS[name]
    test = (
        f"import unittest\n\nfrom tools.{name} import {name}\n\n\nclass Test(unittest.TestCase):\n"
        f"    def test_{name}(self):\n        self.assertEqual({name}({given!r}), {expected!r})"
    )
    files = {f"tools/{name}.py": f"def {name}(text):\n    return {body}", f"test_{name}.py": test}
    script = "".join(f"cat > {path} <<'END'\n{content}\nEND\n" for path, content in files.items())
    return Reply(20_000, call=Call("Bash", {"command": f"{script}python3 -m unittest"}))


def comparable(output):
    """Leave out what differs between two runs: figures, hashes, and the order in which work ended."""
    lines = (re.sub(r"\b[0-9a-f]{7,}\b|\d+m ?\d+|\d[\d.,:-]*", "#", line) for line in output.splitlines())
    return sorted(" ".join(line.split()) for line in lines)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_six_commands_take_a_checklist_to_a_green_merged_and_clean_main(claude):
    project, root, guide = claude, claude.root, GUIDE.read_text()
    [checklist], [settings] = (
        re.findall(rf"```{kind}\n(.*?)```", guide, re.S) for kind in ("markdown", "toml")
    )
    tables = tomllib.loads(settings)
    project.configure(**tables)
    (root / "tools").mkdir()
    repository(root, **{"TODO.md": checklist, "tools/__init__.py": "", ".gitignore": "__pycache__\n"})
    project.api.respond, commands = respond, []

    def run(shown):
        words = shlex.split(shown[1])
        if words[0] == "list":  # The night passes.
            project.receipt("landing_completed", len(TOOLS))
            project.until(lambda: project.events()[-1] != "landing_completed")
        process = project.spawn(*words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        output = process.stdout.read().replace(str(root), "~/tools").rstrip("\n") + "\n"
        assert process.wait() == 0, f"{output}\n{project.story()}"
        commands.append(words[0])
        assert os.environ.get("REWRITE_GUIDE") or comparable(output) == comparable(shown[2])
        return f"$ vnxd {shown[1]}\n{output}"

    rewritten = COMMAND.sub(run, guide)
    if os.environ.get("REWRITE_GUIDE"):
        GUIDE.write_text(rewritten)

    assert len([each for each in commands if each not in ("diff", "log")]) <= 6
    tests = subprocess.run(
        ["python3", "-m", "unittest"], cwd=root, env=project.env, capture_output=True, check=True
    )
    assert b"Ran 12 tests" in tests.stderr
    assert CHANGED[0] in git(root, "show", "main:tools/truncate.py")
    assert git(root, "status", "--short") == ""
    assert git(root, "branch", "--format=%(refname:short)").split() == ["main", "vnxd-landed/main"]
