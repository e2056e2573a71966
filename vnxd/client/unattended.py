"""Choosing settings under which a project's fleet can be left alone, each with its reason."""

import shutil
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from vnxd import agents
from vnxd.host import git, suites
from vnxd.host.suites import Suite
from vnxd.host.worktrees import protected

BUDGET = {"dispatch_usd": 10, "dispatch_tokens": "20M", "daily_usd": 100, "daily_tokens": "300M"}
TIMEOUT = "4h"
_CACHES = {"uv": "~/.cache/uv", "go-build": "~/.cache/go-build"}
if sys.platform == "darwin":
    _CACHES["go-build"] = "~/Library/Caches/go-build"
_OPENING = (
    "# Written by `vnxd init --unattended`. Change whatever does not fit; `vnxd doctor` tries the result."
)


@dataclass(frozen=True)
class Choice:
    """One table of the settings file."""

    table: str
    why: str
    values: dict[str, Any] = field(default_factory=dict)
    example: dict[str, Any] = field(default_factory=dict)
    """What a person might add. It is written as a comment."""
    gap: str | None = None
    """What they should do before they leave the fleet alone."""


def choose(root: Path, provider: str, workers: int | None) -> list[Choice]:
    found = suites.find(root)
    has_commit = bool(git.find(root) and git.commit_of(root, "HEAD"))
    checks = {"tests" if len(found) == 1 else f"tests-{each.kind}": each for each in found}
    protect = protected.propose(root) if has_commit and found else []
    choices = [
        _fleet(workers, has_commit),
        _agent(provider, found),
        *(_check(name, suite, protect) for name, suite in checks.items()),
        _dispatch(list(checks)),
        _worktree(found, has_commit),
        _land() if has_commit and checks else None,
        Choice(
            "budget",
            f"A dispatch is held at ${BUDGET['dispatch_usd']}, and the day's work stops at "
            f"${BUDGET['daily_usd']}, at list prices. The limits in tokens hold for an unpriced model too.",
            BUDGET,
        ),
        Choice(
            "alerts",
            "Where vnxd calls you when work is held, fails or is done.",
            example={
                "urls": ["ntfy://ntfy.sh/a-topic-of-your-own"],
                "command": 'notify-send "$VNXD_ALERT_TITLE"',
            },
            gap="Nothing calls you yet: set alerts.urls or alerts.command, and try it with `vnxd alert`.",
        ),
    ]
    return [each for each in choices if each]


def _fleet(workers: int | None, has_commit: bool) -> Choice | None:
    if has_commit:
        return None if workers is None else Choice("fleet", "As you asked.", {"workers": workers})
    return Choice(
        "fleet",
        "Without a git commit there are no worktrees, so the workers would edit the same files.",
        {"workers": 1 if workers is None else workers},
        gap="Commit the project to git, or the agents work in your own files, with no branch to go back on.",
    )


def _agent(provider: str, found: list[Suite]) -> Choice:
    caches = [_CACHES[name] for suite in found for name in suite.caches]
    chosen = agents.get(provider).confinement(caches, [suite.command for suite in found])
    values = {"provider": provider, "permission_mode": chosen.permission_mode, "args": list(chosen.args)}
    return Choice(
        "agent", chosen.effect, {key: value for key, value in values.items() if value}, gap=chosen.gap
    )


def _check(name: str, suite: Suite, protect: list[str]) -> Choice:
    why = f"`{suite.command}` verifies each dispatch, as {suite.evidence}."
    values: dict[str, Any] = {"command": suite.command}
    if protect:
        values["protect"] = protect
        why += " It must also pass with the tests as they were, so that weakening one verifies nothing."
    installed = shutil.which(suite.program)
    gap = None if installed else f"Install {suite.program}: the check {name} cannot run without it."
    return Choice(f"checks.{name}", why, values, gap=gap)


def _dispatch(checks: list[str]) -> Choice:
    why = f"A dispatch fails after {TIMEOUT}, even if its agent is only waiting."
    if checks:
        return Choice("dispatch", why, {"checks": checks, "timeout": TIMEOUT})
    return Choice(
        "dispatch",
        why,
        {"timeout": TIMEOUT},
        {"checks": ["tests"]},
        "No test command was found, so no work will be verified. "
        'Add [checks.tests] with your `command`, and set dispatch.checks = ["tests"].',
    )


def _worktree(found: list[Suite], has_commit: bool) -> Choice:
    if not (setup := " && ".join(suite.setup for suite in found if suite.setup)):
        why = "No set-up command is known to be needed. A new worktree has only what is committed."
        return Choice("worktree", why, example={"setup": 'cp "$VNXD_ROOT/.env" .'})
    why = f"`{setup}` runs once in each new worktree, as that has only what is committed."
    gap = None if has_commit else f"Run `{setup}` yourself, as there are no worktrees to run it in."
    return Choice("worktree", why, {"setup": setup}, gap=gap)


def _land() -> Choice:
    why = (
        "Verified work is merged onto vnxd-landed/<your branch> as it ends, and later work builds on it. "
        "Your own branch moves only when you run `vnxd land --apply`."
    )
    return Choice("land", why, {"auto": True})


def as_toml(choices: list[Choice]) -> str:
    """Write the choices as a settings file, with each reason as a comment above its table."""
    parts = [_OPENING]
    for choice in choices:
        lines = textwrap.wrap(choice.why, 110, initial_indent="# ", subsequent_indent="# ")
        lines.append(f"[{choice.table}]")
        lines += (f"{key} = {_toml(value)}" for key, value in choice.values.items())
        lines += (f"# {key} = {_toml(value)}" for key, value in choice.example.items())
        parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"


def _toml(value: object) -> str:
    """Spell a value as a person would: a list on one line, and text with quotes in it unescaped."""
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str) and '"' in value and "'" not in value:
        return f"'''{value}'''" if "\n" in value else f"'{value}'"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
