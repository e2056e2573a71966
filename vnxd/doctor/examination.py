"""What `vnxd doctor` looks at. It changes nothing of the project's."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import anyio
from msgspec import Struct

from vnxd import agents, settings
from vnxd.agents.base import Agent, LaunchSpec
from vnxd.client.connection import ask
from vnxd.core.errors import VnxdError
from vnxd.core.model.readings import Activity
from vnxd.core.notation import format_duration
from vnxd.daemon import alerts, launcher, membership, workspace_mode
from vnxd.doctor import check_probe, hook_probe, launch_probe
from vnxd.host import control, environment, tmux
from vnxd.host.paths import LINK_NAME, Home
from vnxd.host.requests import GetStatus
from vnxd.ledger import store

LOW_DISK_BYTES = 2**30


class Finding(Struct, frozen=True):
    check: str
    level: Literal["ok", "warning", "error"]
    detail: str
    fix: str | None = None


def _error(check: str, error: VnxdError, fix: str = "") -> Finding:
    """Turn an error into a finding. Unless `fix` is given, what follows the first semicolon is the fix."""
    detail, _, own_fix = (str(error), "", "") if fix else str(error).partition("; ")
    return Finding(check, "error", detail, fix or own_fix or "mend that, and run `vnxd doctor` again")


def examine(
    home: Home,
    config: Path | None,
    *,
    launch: bool,
    try_checks: bool = True,
    progress: Callable[[str], None] = lambda _: None,
) -> Iterator[Finding]:
    environment.cleanse(agents.session_variables())
    try:
        yield Finding("tmux", "ok", f"{tmux.version()}, at {tmux.executable()}")
    except VnxdError as error:
        launch = False
        yield _error("tmux", error)
    yield from _paths(home)
    yield _ledger(home)
    try:
        loaded = settings.load(home.config(config))
        specs = reversed(launcher.launch_specs(home, loaded))
        kinds = {_kind(spec): (agents.get(spec.settings.provider), spec) for spec in specs}
    except VnxdError as error:
        yield _error("settings", error, "correct the setting; `vnxd config` checks it")
        return
    yield Finding("settings", "ok", f"{home.config(config) or 'the defaults'}: {', '.join(loaded.names)}")
    yield _workspace(home, loaded)
    yield from _alerts(loaded)
    yield from _cluster(home, loaded)
    for agent, spec in kinds.values():
        try:
            yield _version(agent, spec)
            agent.check(spec)
            yield from _start_up(agent, spec, loaded.limits.start) if launch else ()
        except VnxdError as error:
            yield _error("agent", error)
    yield from _hindrances(launcher.launch_specs(home, loaded))
    yield from _checks(home, loaded, progress) if try_checks else ()
    yield from _daemon(home)


def _paths(home: Home) -> Iterator[Finding]:
    existing = next(each for each in (home.path, *home.path.parents) if each.exists())
    link, free = home.root / LINK_NAME, shutil.disk_usage(existing).free
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        yield Finding("paths", "error", f"cannot write to {existing}", "choose another home with VNXD_HOME")
    elif existing == home.path and existing.stat().st_mode & 0o077:
        yield Finding("paths", "warning", f"others can reach {home.path}", f"chmod 700 {home.path}")
    elif home.path.is_relative_to(home.root) and (home.root / ".git").exists():
        detail = f"the home {home.path} is inside the project, where `git clean -fdx` would wipe the ledger"
        yield Finding("paths", "warning", detail, "move it out, and point VNXD_HOME at it")
    else:
        yield Finding("paths", "ok", f"the project is {home.root}, and its home {home.path}")
    if link.exists() and not link.is_dir():
        yield Finding("paths", "warning", f"{link} is a file, so the queue has no link there", "remove it")
    if free < LOW_DISK_BYTES:
        detail = f"only {free >> 20} MiB is free at {existing}"
        yield Finding("paths", "warning", detail, "make room: on a full disk the fleet stands still")


def _ledger(home: Home) -> Finding:
    try:
        walk = store.verify(home.ledger)
    except (VnxdError, OSError) as error:
        return _error("ledger", VnxdError(str(error)))
    if walk.damage:
        fix = "restore it from a backup, or run `vnxd ledger accept`"
        return Finding("ledger", "error", f"it is damaged at {walk.damage[0]}", fix)
    return Finding("ledger", "ok", f"{walk.position.seq} receipts in one chain")


def _workspace(home: Home, loaded: settings.Settings) -> Finding:
    try:
        mode, warning = workspace_mode.choose(home, loaded), workspace_mode.warning(home, loaded)
        launcher.check_rules(home, loaded)
    except VnxdError as error:
        return _error("workspace", error)
    if warning:
        detail, _, fix = warning.detail.rpartition("; ")
        return Finding("workspace", "warning", detail, fix)
    return Finding("workspace", "ok", f"{mode.code}: {mode.detail}")


def _checks(home: Home, loaded: settings.Settings, progress: Callable[[str], None]) -> Iterator[Finding]:
    try:
        worktrees = workspace_mode.choose(home, loaded).code == "worktree"
    except VnxdError:
        return  # The finding on the workspace says so.
    try:
        for result in check_probe.run(home, loaded, progress, worktrees=worktrees):
            yield Finding("checks", *result)
    except VnxdError as error:
        yield _error("checks", error)


def _alerts(loaded: settings.Settings) -> Iterator[Finding]:
    try:
        alerts.check(loaded.alerts)
    except VnxdError as error:
        yield _error("alerts", error)


def _cluster(home: Home, loaded: settings.Settings) -> Iterator[Finding]:
    try:
        if trouble := membership.check(home, loaded):
            yield Finding("cluster", "warning", trouble, "check cluster.url; until then only local work runs")
        elif loaded.cluster.url:
            yield Finding("cluster", "ok", f"NATS has the streams of the fleet {loaded.cluster.name}")
    except VnxdError as error:
        yield _error("cluster", error)


def _version(agent: Agent, spec: LaunchSpec) -> Finding:
    def numbers(version: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", version)]

    found = agent.version(spec)
    detail = f"{spec.settings.provider} {found}"
    if found == agent.tested_version:
        return Finding("agent", "ok", detail)
    fix = f"upgrade it to {agent.tested_version}"
    if numbers(found) > numbers(agent.tested_version):
        fix = f"if `vnxd status` shows unknown figures, upgrade vnxd or go back to {agent.tested_version}"
    return Finding("agent", "warning", f"{detail}, but vnxd was tested on {agent.tested_version}", fix)


def _kind(spec: LaunchSpec) -> str:
    """Return a key that terminals share if their agents are set up alike. The `repr` hides `env`."""
    return f"{spec.settings!r} {sorted(spec.settings.env.items())}"


def _hindrances(specs: list[LaunchSpec]) -> Iterator[Finding]:
    found = []
    for spec in {(_kind(each), each.is_personal): each for each in specs}.values():
        with contextlib.suppress(VnxdError):  # The finding on the agent says so.
            found += agents.get(spec.settings.provider).hindrances(spec)
    for each in dict.fromkeys(found):
        yield Finding(each.topic, "warning", each.detail, each.fix)


def _start_up(agent: Agent, spec: LaunchSpec, seconds: float) -> Iterator[Finding]:
    reading = anyio.run(launch_probe.run, agent, spec, seconds)
    reason = reading.obstacle or reading.exit
    if reading.activity is Activity.EXITED:
        detail = f"it exits at start-up:\n{reason.detail if reason else ''}"
        yield Finding("agent", "error", detail, "correct agent.command and agent.args")
    elif reason and reason.code == "dialog":
        fix = f"run `vnxd start --detach` and `vnxd attach {spec.terminal}`, and answer it once"
        topics = (
            topic for sign, topic in agent.dialog_topics.items() if re.search(sign, reason.detail, re.I)
        )
        yield Finding(
            next(topics, "first run"), "warning", f"{spec.settings.provider} asks:\n{reason.detail}", fix
        )
    elif reading.session_id:
        yield Finding(
            "folder trust", "ok", f"{spec.settings.provider} starts in {spec.directory} without a dialog"
        )
        # Only now is it known that the user trusts the folder, and so its hooks.
        if refusal := hook_probe.refusal(agent, spec):
            fix = "have it let through prompts that have a line beginning `[vnxd #`"
            yield Finding("prompt hook", "error", refusal, fix)
    else:
        detail = f"none of vnxd's hooks fired when the agent started (it had {format_duration(seconds)})"
        yield Finding(
            "hooks",
            "error",
            detail,
            "have agent.command pass on its arguments, and lift any policy against hooks",
        )
    if reading.session_id:
        yield Finding("hooks", "ok", f"{spec.settings.provider} has vnxd's hooks, by {agent.hooks_by}")


def _daemon(home: Home) -> Iterator[Finding]:
    try:
        status = ask(home, GetStatus())
    except control.NotRunning:
        return
    except VnxdError as error:
        yield _error("daemon", error, "end that process, and run `vnxd start`; the agents are taken up again")
        return
    yield Finding("daemon", "ok", f"running, with pid {status.daemon.pid}")
    for terminal in status.terminals:
        name, state = terminal.name, terminal.state
        if verb := {"waiting": "attach", "down": "restart"}.get(state):
            detail = f"{name} is {state}: {terminal.reason and terminal.reason.detail}"
            yield Finding("daemon", "warning", detail, f"run `vnxd {verb} {name}`")
