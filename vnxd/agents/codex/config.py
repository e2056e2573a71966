"""The few of the user's Codex settings that vnxd has to know."""

import contextlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from vnxd.agents.base import LaunchSpec
from vnxd.agents.live import keys
from vnxd.host import files, toml


def _layers(spec: LaunchSpec) -> Iterator[str]:
    """Yield the TOML of each source of settings, the one that prevails first."""
    home, flags = spec.folder("CODEX_HOME", ".codex"), list(pairwise(spec.settings.args))[::-1]
    yield from (value for flag, value in flags if flag in ("-c", "--config"))
    yield files.read_text(spec.home.root / ".codex/config.toml")
    for profile in (value for flag, value in flags if flag in ("-p", "--profile")):
        yield files.read_text(home / f"{profile}.config.toml")
    yield files.read_text(home / "config.toml")


def setting(spec: LaunchSpec, dotted: str) -> Any:
    """Return a setting's value, or None if it is not set."""
    for layer in _layers(spec):
        with contextlib.suppress(ValueError, LookupError, TypeError):
            value: Any = toml.loads(layer)
            for name in dotted.split("."):
                value = value[name]
            return value
    return None


def _bindings(value: object) -> list[str]:
    return [keys.normal(str(each)) for each in (value if isinstance(value, list) else [value])]


def submit_keys(spec: LaunchSpec) -> tuple[str, ...]:
    bound = (setting(spec, f"tui.keymap.{context}.submit") for context in ("composer", "global"))
    actions = (setting(spec, f"tui.keymap.{context}") or {} for context in ("approval", "list"))
    in_dialogs = {key for table in actions for value in table.values() for key in _bindings(value)}
    submitting = next((each for each in bound if each is not None), "enter")
    return keys.choose(_bindings(submitting), in_dialogs, "Codex's `tui.keymap`")
