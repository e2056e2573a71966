"""Claude Code, and the simulated agent that speaks its protocol."""

import copy
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vnxd import __version__
from vnxd.agents.base import Agent, Confinement, Hindrance, LaunchSpec, Screen
from vnxd.agents.claude import confinement, hooks, keybindings, launch, screen
from vnxd.agents.claude.trace import ClaudeTracer
from vnxd.agents.claude.transcript import Transcript
from vnxd.agents.claude.watcher import ClaudeWatcher
from vnxd.agents.live import set_up
from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.agents.live.program import Program

# `@word` after a space inlines a file or summons a subagent, even in a paste. The CLI drops invisible
# characters first, so every `@` is escaped unless what precedes it is known to be harmless.
_MENTION = re.compile(r"""(?<![A-Za-z0-9_.+\-\\("'`<\[{/:=@*])@(?=[^ \n])""")


class Claude(Agent):
    program = Program("Claude Code", ("claude",), "@anthropic-ai/claude-code")
    session_variables = (
        "CLAUDECODE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
        "CLAUDE_ENV_FILE",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_MESSAGING_SOCKET",
    )

    location_variables = ("CLAUDE_CONFIG_DIR",)
    watcher = ClaudeWatcher
    log = Transcript
    tracer = ClaudeTracer
    hook_protocol = hooks.PROTOCOL
    tested_version = "2.1.358"
    handoff_command = "/handoff"
    hooks_by = "`--settings`"
    dialog_topics = {"trust": "folder trust", "api key|log ?in": "login", "auto mode|bypass": "permissions"}

    def version(self, spec: LaunchSpec) -> str:
        return self.program.version(spec)

    def config_dir(self, spec: LaunchSpec) -> Path:
        return spec.folder("CLAUDE_CONFIG_DIR", ".claude")

    def logs(self) -> list[Path]:
        config = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        return [path for path in config.glob("projects/*/*.jsonl") if not path.name.startswith("agent-")]

    def check(self, spec: LaunchSpec) -> None:
        launch.check(spec, self.program, self.config_dir(spec))
        if not spec.headless:
            self.submit_keys(spec)

    def hindrances(self, spec: LaunchSpec) -> list[Hindrance]:
        config_dir = self.config_dir(spec)
        found = set_up.plan_mode(spec, launch.permission_mode(spec, config_dir), "auto")
        if launch.setting(spec, config_dir, "sandbox.enabled")[0] and sys.platform == "linux":
            trial = ["bwrap", "--ro-bind", "/", "/", "--unshare-net", "--unshare-pid", "socat", "-V"]
            fix = "install bubblewrap and socat, and allow user namespaces"
            found += set_up.broken_sandbox(spec, "Claude Code", trial, fix)
        return found

    def confinement(self, writable: Sequence[str], commands: Sequence[str]) -> Confinement:
        return confinement.choose(writable)

    def prompt_hooks(self, spec: LaunchSpec) -> list[str]:
        return set_up.hook_commands(launch.layers(spec, self.config_dir(spec)).values(), "UserPromptSubmit")

    def configured(self, spec: LaunchSpec) -> Agent:
        agent = copy.copy(self)
        agent.hands_over_by_reply = launch.voids_allow_rules(spec, self.config_dir(spec))
        return agent

    def submit_keys(self, spec: LaunchSpec) -> tuple[str, ...]:
        return keybindings.submit_keys(self.config_dir(spec))

    def prepare(self, spec: LaunchSpec, launch_dir: LaunchDirectory) -> tuple[list[str], dict[str, str]]:
        return launch.prepare(spec, launch_dir, self.program, self.config_dir(spec)), {}

    def read_screen(self, styled: str) -> Screen:
        return screen.read(styled)

    def inert(self, spec: LaunchSpec, text: str) -> str:
        return _MENTION.sub(r"\\@", text)

    def role_command(self, spec: LaunchSpec, role: str) -> str | None:
        return f"/{role} " if launch.is_skill(role, spec.directory, self.config_dir(spec)) else None

    def shows(self, draft: str, lead: str, text: str) -> bool:
        return screen.shows(draft, lead, text)


class Demo(Claude):
    """Keeps its files in the home, so the user's own Claude Code is neither read nor written."""

    tested_version = __version__
    program = replace(Claude.program, default=(sys.executable, "-P", "-m", "vnxd.sim.agent"))

    def version(self, spec: LaunchSpec) -> str:
        return __version__

    def config_dir(self, spec: LaunchSpec) -> Path:
        return spec.home.path / "demo"

    def confinement(self, writable: Sequence[str], commands: Sequence[str]) -> Confinement:
        return Confinement(effect="The simulated agent has no sandbox, and runs only its script.")

    def prepare(self, spec: LaunchSpec, launch_dir: LaunchDirectory) -> tuple[list[str], dict[str, str]]:
        return super().prepare(spec, launch_dir)[0], {"CLAUDE_CONFIG_DIR": str(self.config_dir(spec))}


AGENTS = {"claude": Claude(), "demo": Demo()}
