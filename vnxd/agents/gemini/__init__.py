"""Gemini CLI."""

import re
from collections.abc import Sequence

from vnxd.agents.base import Agent, Confinement, Hindrance, LaunchSpec, Screen
from vnxd.agents.gemini import hooks, launch, screen
from vnxd.agents.gemini.chat import Chat
from vnxd.agents.gemini.trace import GeminiTracer
from vnxd.agents.gemini.watcher import GeminiWatcher
from vnxd.agents.live import set_up
from vnxd.agents.live.launch_directory import LaunchDirectory

# `@path` inlines a file even in the middle of a word.
_MENTION = re.compile(r"(?<!\\)@(?=\S)")


class Gemini(Agent):
    session_variables = ("GEMINI_CLI", "GEMINI_SESSION_ID", "GEMINI_PROJECT_DIR", "GEMINI_CWD")
    location_variables = ("GEMINI_CLI_HOME",)
    watcher = GeminiWatcher
    log = Chat
    tracer = GeminiTracer
    hook_protocol = hooks.PROTOCOL
    tested_version = "0.72.0"
    hooks_by = "a copy of your settings that lasts as long as the process; nothing is installed"
    dialog_topics = {"trust": "folder trust", "authenticat|sign in|api key": "login"}
    hands_over_by_reply = True
    forgets_failed_prompts = True
    enter_can_be_newline = True

    def version(self, spec: LaunchSpec) -> str:
        return launch.PROGRAM.version(spec)

    def check(self, spec: LaunchSpec) -> None:
        launch.check(spec)
        if not spec.headless:
            self.submit_keys(spec)

    def hindrances(self, spec: LaunchSpec) -> list[Hindrance]:
        found = set_up.plan_mode(spec, launch.approval_mode(spec), "auto_edit")
        if names := launch.overridden_settings(spec):
            detail = f"the project's .gemini/settings.json overrides what vnxd sets: {', '.join(names)}"
            found.append(Hindrance("project settings", detail, "move those to your own settings.json"))
        return found

    def confinement(self, writable: Sequence[str], commands: Sequence[str]) -> Confinement:
        return Confinement(
            permission_mode="auto_edit",
            args=tuple(f"--allowed-tools=run_shell_command({each})" for each in commands),
            effect="Gemini edits its workspace, and may run the tests. It asks before other commands, and a "
            "dispatch that nobody answers is parked.",
            gap="Gemini runs in no sandbox, as vnxd is not tested with one. The tests that it runs can do "
            "whatever you can, so use a container or an account of its own.",
        )

    def prompt_hooks(self, spec: LaunchSpec) -> list[str]:
        return set_up.hook_commands(launch.own_settings(spec), "BeforeAgent")

    def submit_keys(self, spec: LaunchSpec) -> tuple[str, ...]:
        return launch.submit_keys(spec)

    def prepare(self, spec: LaunchSpec, launch_dir: LaunchDirectory) -> tuple[list[str], dict[str, str]]:
        return launch.prepare(spec, launch_dir)

    def read_screen(self, styled: str) -> Screen:
        return screen.read(styled)

    def inert(self, spec: LaunchSpec, text: str) -> str:
        return _MENTION.sub(r"\\@", text)

    def role_command(self, spec: LaunchSpec, role: str) -> str | None:
        """Return no command.

        Gemini's command for a skill asks a person first, so the model is left to activate it.
        """
        return None

    def shows(self, draft: str, lead: str, text: str) -> bool:
        return screen.shows(draft, text)


AGENTS = {"gemini": Gemini()}
