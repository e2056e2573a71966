"""Telling a check that cannot run from one that the work has failed, where the exit status does not."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from vnxd.core.reasons import Cause, Reason
from vnxd.host import git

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
_FIX = "correct the check's command, or have worktree.setup install what it needs"


@dataclass(frozen=True)
class Missing:
    """Something that a check's command needs and did not find."""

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
    """What the check lacked, unless it has a fallback, or went on to fail for a reason of its own."""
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
    return None


def _exists(name: str, environment: Mapping[str, str]) -> bool:
    if shutil.which(name, path=environment.get("PATH")):
        return True
    relative = any(not each.startswith("/") for each in environment.get("PATH", "/").split(":"))
    asked = ["/bin/sh", "-c", 'command -v "$0"', name]
    return relative or not subprocess.run(asked, env=environment, capture_output=True, check=False).returncode


def taken_away(lack: Missing, directory: Path, base: str) -> bool:
    """Whether the changes since `base` can be why it is missing. In doubt they are."""
    try:
        diff = ("diff", "--no-renames", "--no-ext-diff")
        paths = git.run(directory, *diff, "--name-only", "-z", "--diff-filter=DMT", base, "--").split("\0")
        gone = git.run(directory, *diff, "--name-only", "-z", "--diff-filter=D", base, "--").split("\0")
        patch = git.run(directory, *diff, "-U0", base, "--", *(f":/{each}" for each in lack.defined_in))
    except git.GitError:
        return True
    name = Path(lack.name).name
    lines = [line for line in patch.splitlines() if line[:1] in "+-" and line[:4] not in ("+++ ", "--- ")]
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
