"""Codex CLI."""

import re

from vnxd.agents.base import Agent, Screen, Site
from vnxd.agents.codex import hooks, launch, screen
from vnxd.agents.codex.rollout import Rollout
from vnxd.agents.codex.trace import CodexTracer
from vnxd.agents.codex.watcher import CodexWatcher
from vnxd.agents.live.spool import Spool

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
    dialect = hooks.DIALECT
    tested_version = "0.177.3"
    hooks_by = "`-c` flags, which mark those hooks alone as trusted"
    dialog_topics = {"trust this": "folder trust", "hooks": "your own hooks", "how you want to use": "login"}
    confined = True

    def version(self, site: Site) -> str:
        return launch.PROGRAM.version(site)

    def check(self, site: Site) -> None:
        launch.command(site)

    def prepare(self, site: Site, spool: Spool) -> tuple[list[str], dict[str, str]]:
        return launch.prepare(site, spool), {}

    def read_screen(self, styled: str) -> Screen:
        return screen.read(styled)

    def inert(self, site: Site, text: str) -> str:
        """`$name` loads a skill, even after a backslash. Only a zero-width space stops it."""
        skills = launch.skills(site) if "$" in text else set()
        return _MENTION.sub(lambda match: "$\u200b" if match[1] in skills else "$", text)

    def role_command(self, site: Site, role: str) -> str | None:
        return f"${role} " if role in launch.skills(site) else None

    def shows(self, draft: str, lead: str, text: str) -> bool:
        return screen.shows(draft, lead, text)


AGENTS = {"codex": Codex()}
