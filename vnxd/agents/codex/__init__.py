"""Codex CLI."""

import re

from vnxd.agents.base import Agent, LaunchSpec, Screen
from vnxd.agents.codex import hooks, launch, screen
from vnxd.agents.codex.rollout import Rollout
from vnxd.agents.codex.trace import CodexTracer
from vnxd.agents.codex.watcher import CodexWatcher
from vnxd.agents.live.launch_directory import LaunchDirectory

_MENTION = re.compile(r"\$(?=([\w:-]+))")


class Codex(Agent):
    session_variables = (
        "CODEX_THREAD_ID",
        "CODEX_SESSION_ID",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_CI",
    )
    location_variables = ("CODEX_HOME",)
    watcher = CodexWatcher
    log = Rollout
    tracer = CodexTracer
    hook_protocol = hooks.PROTOCOL
    tested_version = "0.177.3"
    hooks_by = "`-c` flags, which mark those hooks alone as trusted"
    dialog_topics = {"trust this": "folder trust", "hooks": "your own hooks", "how you want to use": "login"}
    hands_over_by_reply = True

    def version(self, spec: LaunchSpec) -> str:
        return launch.PROGRAM.version(spec)

    def check(self, spec: LaunchSpec) -> None:
        launch.command(spec)

    def prepare(self, spec: LaunchSpec, launch_dir: LaunchDirectory) -> tuple[list[str], dict[str, str]]:
        return launch.prepare(spec, launch_dir), {}

    def read_screen(self, styled: str) -> Screen:
        return screen.read(styled)

    def inert(self, spec: LaunchSpec, text: str) -> str:
        """`$name` loads a skill, even after a backslash. Only a zero-width space stops it."""
        skills = launch.skills(spec) if "$" in text else set()
        return _MENTION.sub(lambda match: "$\u200b" if match[1] in skills else "$", text)

    def role_command(self, spec: LaunchSpec, role: str) -> str | None:
        return f"${role} " if role in launch.skills(spec) else None

    def shows(self, draft: str, lead: str, text: str) -> bool:
        return screen.shows(draft, lead, text)


AGENTS = {"codex": Codex()}
