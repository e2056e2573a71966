"""Codex CLI."""

import json
import re
from collections.abc import Sequence

from vnxd.agents.base import Agent, Confinement, Hindrance, LaunchSpec, Screen
from vnxd.agents.codex import config, hooks, launch, screen
from vnxd.agents.codex.rollout import Rollout
from vnxd.agents.codex.trace import CodexTracer
from vnxd.agents.codex.watcher import CodexWatcher
from vnxd.agents.live import set_up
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
    clears_by_enter = True

    def version(self, spec: LaunchSpec) -> str:
        return launch.PROGRAM.version(spec)

    def check(self, spec: LaunchSpec) -> None:
        launch.command(spec)
        if not spec.headless:
            self.submit_keys(spec)

    def hindrances(self, spec: LaunchSpec) -> list[Hindrance]:
        if not launch.has_sandbox(spec):
            return []
        trial = [*launch.PROGRAM.executable(spec), "sandbox", "--", "true"]
        return set_up.broken_sandbox(spec, "Codex", trial, "install bubblewrap, and allow user namespaces")

    def confinement(self, writable: Sequence[str], commands: Sequence[str]) -> Confinement:
        settings = ["approval_policy=never", "sandbox_workspace_write.network_access=false"]
        if writable:
            settings.append(f"sandbox_workspace_write.writable_roots={json.dumps(list(writable))}")
        return Confinement(
            permission_mode="workspace-write",
            args=tuple(word for each in settings for word in ("-c", each)),
            effect="Codex runs commands only in its sandbox, which can write to the workspace and has no "
            "network. Anything else is refused, so it never waits for you.",
        )

    def prompt_hooks(self, spec: LaunchSpec) -> list[str]:
        return launch.prompt_hooks(spec)

    def submit_keys(self, spec: LaunchSpec) -> tuple[str, ...]:
        return config.submit_keys(spec)

    def prepare(self, spec: LaunchSpec, launch_dir: LaunchDirectory) -> tuple[list[str], dict[str, str]]:
        return launch.prepare(spec, launch_dir), {}

    def read_screen(self, styled: str) -> Screen:
        return screen.read(styled)

    def inert(self, spec: LaunchSpec, text: str) -> str:
        """Keep Codex from acting on the text.

        `$name` loads a skill, even after a backslash. Only a zero-width space stops it.
        """
        skills = launch.skills(spec) if "$" in text else set()
        return _MENTION.sub(lambda match: "$\u200b" if match[1] in skills else "$", text)

    def role_command(self, spec: LaunchSpec, role: str) -> str | None:
        return f"${role} " if role in launch.skills(spec) else None

    def shows(self, draft: str, lead: str, text: str) -> bool:
        return screen.shows(draft, lead, text)


AGENTS = {"codex": Codex()}
