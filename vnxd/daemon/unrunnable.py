"""Telling a check that cannot run from one that the work has failed, where the exit status does not."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from vnxd.core.reasons import Cause, Reason
from vnxd.host import git
from vnxd.host.worktrees.inventory import Inventory

_MAKEFILES = ("*[Mm]akefile", "*.mk")
_DEPENDENCIES = ("*pyproject.toml", "*requirements*", "*setup.py", "*setup.cfg", "*.lock", "*package.json")
_SHELL = r"^(?:/bin/|/usr/bin/)?(?:ba|da|z)?sh: (?:(?:line )?\d+: )?"
_SIGNS = (
    (
        "command",
        _SHELL + r"(\S+): (?:(?:command )?not found|Permission denied|No such file or directory)$",
        (),
    ),
    ("tool", r"^(?:timeout: failed to run command|env:|xargs:|nice:) ['‘]?([\w.-]+)['’]?: No such file", ()),
    ("tool", r"^(?:error: Failed to spawn|Command not found|error: no such command): `?([\w.-]+)", ()),
    ("module", r"^\S*python[\d.]*: No module named '?([\w.]+)", _DEPENDENCIES),
    ("module", r"^\S*python[\d.]*: Error while finding module specification for '([\w.]+)' \(ModuleNot", ()),
    ("target", r"^g?make(?:\[\d\])?: \*\*\* No rule to make target [`']([^']+)'\.  Stop\.", _MAKEFILES),
    ("script", r'(?:Missing script: "?|error Command ")([\w:.-]+)', ("*package.json",)),
    ("script", r'^Unknown command: "([\w:.-]+)"', ("*package.json",)),
    (
        "program",
        r"^g?make(?:\[\d\])?: ([\w.-]+): (?:No such file or directory|Command not found)$",
        _MAKEFILES,
    ),
)
_USES = {
    "command": r"(?:^|[|&({!`'\"]|\b(?:then|do|else|if|exec|time)\s)\s*(?:\w+=\S*\s+)*NAME",
    "module": r"\s-\w*m\s*NAME",
    "target": r"\bg?make\s(?:[^|&]*\s)?NAME",
    "script": r"\b(?:p?npm|yarn)\s(?:[^|&]*\s)?NAME",
    "program": r"\bg?make",
    "tool": r"\b(?:timeout|env|xargs|nice|run|cargo)\s(?:[^|&]*\s)?NAME",
}
"""How a command asks for each kind of thing. A test may print the same complaints about other things."""
_BAD_SHELL = re.compile(
    r"^/bin/sh: (?:-c: )?(?:line )?\d+: ((?:[Ss]yntax error|set: Illegal option).*)", re.M
)
_PIPED_SCRIPT = re.compile(r"\b(?:p?npm|yarn) [^|;]* 2>&1 *\|(?!\|)")
_NO_SUCH_PATH = r"No such file|[Cc]an(?:no|')t (?:open|cd to)|not found"
_LONGEST_PATH = 500
_OWN_WORDS = {
    "pytest": r"^ERROR: file or directory not found: PATH",
    "node": r"(?s)^Error: Cannot find module 'PATH'.*requireStack: \[\]",
}
"""These programs do not begin a complaint with their name."""
_WRITES_NOTHING = re.compile(r"\s*(?:$|(?:cd|\.|source|export|set)\s|\w+=\S*\s*$)")
_NO_SUCH_OPTION = re.compile(r"^ERROR: usage: .*\n.+: error: unrecognized arguments: (--?[\w-]+)", re.M)
_FIX = "correct the check's command, or have worktree.setup install what it needs"


@dataclass(frozen=True)
class Missing:
    """Names something that a check's command needs and did not find."""

    kind: str
    name: str
    defined_in: tuple[str, ...] = ()
    """The files that would provide it, as git patterns."""

    @property
    def reason(self) -> Reason:
        return Reason(Cause.CANNOT_RUN, f"it could not run: the {self.kind} `{self.name}` is missing; {_FIX}")


def bad_syntax(output: str, status: int | None) -> Reason | None:
    if status == 2 and (found := _BAD_SHELL.match(output)):
        return Reason(Cause.CANNOT_RUN, f"it could not run: {found[1][:200]}; write its command for /bin/sh")
    return None


def missing(command: str, output: str, status: int | None, environment: Mapping[str, str]) -> Missing | None:
    """Say what the check lacked, unless it has a fallback, or went on to fail for a reason of its own."""
    found = [
        Missing(kind, name, places or _DEPENDENCIES)
        for kind, sign, places in _SIGNS
        for name in dict.fromkeys(re.findall(sign, output, re.M))
    ]
    # A command may discard the shell's complaint. Nothing runs before its first word that could provide it.
    first = re.match(r"\s*(?:! +)?(\w[\w.+-]*)(?= |$)(?!\s*\()", command)
    if first and not _exists(first[1], environment):
        found.append(Missing("command", first[1], _DEPENDENCIES))
    parts = re.split(r"[;\n]", command.strip().rstrip(";"))
    for each in found:
        ended_it = status in (126, 127) or (not status and _PIPED_SCRIPT.search(command))
        if ended_it and each.name in output.strip().rpartition("\n")[2]:
            return each
        name = re.escape(each.name.removesuffix(".__main__"))
        for part in parts:
            if not (use := re.search(_USES[each.kind].replace("NAME", name) + r"(?![\w./-])(.*)", part)):
                continue
            has_fallback = re.search(r"\|\| *(?! |true\b|:|echo\b|printf\b|exit\b)", use[1])
            if not has_fallback and (
                not status or part is parts[-1] or re.search(r"(?<!2)> *[\w/$]", use[1])
            ):
                return each
    option = _NO_SUCH_OPTION.search(output)
    if option and (status == 4 or (not status and option[1] in command)):
        return Missing("option", option[1], ("*",))
    return _missing_path(command, output, status)


def _missing_path(command: str, output: str, status: int | None) -> Missing | None:
    """Find a path that the command names, and that the shell or the program given it could not find.

    What the project's own code says is left out, and so is a file that an earlier step may have had to write.
    """
    steps = re.split(r"&&|[;\n]", command.strip().rstrip(";"))
    for at, step in enumerate(steps):
        if re.search(r"\|\| *(?! |true\b|:|echo\b|printf\b|exit\b)", step):
            continue
        went_on = re.search(r"[;\n]\s*\S", command.partition(step)[2])
        words = re.findall(r"[\w./@+-]+", re.sub(r">+ *\S+|::\S+", "", step.partition("|")[0]))
        speakers = "|".join(re.escape(word) for word in ("sh", "bash", *words) if "/" not in word)
        signs = [rf"^(?:\S*/)?(?:{speakers}|python[\d.]*): (?=.*(?:{_NO_SUCH_PATH})).*?[ '\"]PATH"]
        signs += [sign for program, sign in _OWN_WORDS.items() if program in step]
        is_first = all(_WRITES_NOTHING.match(each) for each in steps[:at])
        for word in () if status and went_on and words[:1] != ["."] else words[1:]:
            name = os.path.normpath(word)
            is_source = words[0] in ("cd", ".") or "pytest" in step or name.endswith(".sh")
            path = rf"(?:[^'\"\n]{{0,{_LONGEST_PATH}}}/)?{re.escape(name)}/?(?![\w./-])"
            complaints = (re.search(sign.replace("PATH", path), output, re.M) for sign in signs)
            if (is_first or is_source) and re.search("[A-Za-z]", name) and any(complaints):
                return Missing("path", name)
    return None


def _exists(name: str, environment: Mapping[str, str]) -> bool:
    if shutil.which(name, path=environment.get("PATH")):
        return True
    relative = any(not each.startswith("/") for each in environment.get("PATH", "/").split(":"))
    asked = ["/bin/sh", "-c", 'command -v "$0"', name]
    return relative or not subprocess.run(asked, env=environment, capture_output=True, check=False).returncode


def _was_set_up(path: Path) -> bool:
    """Say whether the path lies in something that the worktree's set-up made, and that is gone."""
    top = git.top_of(path)
    made = Inventory(top).record.set_up if Inventory.exists(top) else None
    return any(path.is_relative_to(top / each) and not (top / each).exists() for each in made or ())


def taken_away(lack: Missing, directory: Path, base: str) -> bool:
    """Say whether the changes since `base` can be why it is missing. In doubt they are."""
    try:
        diff = ("diff", "--no-renames", "--no-ext-diff")
        paths = git.run(directory, *diff, "--name-only", "-z", "--diff-filter=DMT", base, "--").split("\0")
        gone = git.run(directory, *diff, "--name-only", "-z", "--diff-filter=D", base, "--").split("\0")
        patch = git.run(directory, *diff, "-U0", base, "--", *(f":/{each}" for each in lack.defined_in))
    except git.GitError:
        return True
    name = Path(lack.name).name
    lines = [line for line in patch.splitlines() if line[:1] in "+-" and line[:4] not in ("+++ ", "--- ")]
    if lack.kind == "path":
        return any(f"/{lack.name}/" in f"/{each}/" for each in gone) or _was_set_up(directory / lack.name)
    if lack.kind == "option":
        plugin = re.compile(rf"pytest|\b{re.escape(name.lstrip('-').partition('-')[0])}\b")
        mentions = (line for line in lines if plugin.search(line) and (line[0] == "-" or name in line))
        return any(each.endswith("conftest.py") for each in paths) or any(mentions)
    if "/" in lack.name:
        return any(Path(each).name == name for each in paths)
    if lack.kind == "module":
        name = name.partition(".")[0]
        gone = [each for each in gone if each.endswith(".py")]
        if any(name in re.split("[/.]", each) or each.endswith("_.py") for each in gone):
            return True
    elif any(Path(each).name == name for each in paths):
        return True
    # A pattern rule, an included file or a variable can define a target without naming it.
    indirect = lack.kind == "target" and any(re.match(r"-(-?include|[^\t]*[%$=])", line) for line in lines)
    word = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
    return indirect or any(word.search(line[1:]) for line in lines)
