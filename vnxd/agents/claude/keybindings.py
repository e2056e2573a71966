"""The user's `keybindings.json`, as far as it changes how a prompt is submitted."""

import contextlib
import json
import re
from pathlib import Path

from vnxd.agents.live import keys
from vnxd.host import files

_DEFAULTS = {"enter": "chat:submit", "ctrl+x enter": "chat:queueSubmit", "ctrl+x ctrl+s": "chat:sendNow"}
_NEVER_FIRES = re.compile(r"\bf\d+\b")
"""The CLI accepts a binding for a function key, and does not act on it."""


def submit_keys(config_dir: Path) -> tuple[str, ...]:
    path, chat, in_dialogs = config_dir / "keybindings.json", dict[str, object](_DEFAULTS), set()
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):  # The CLI passes it over.
        for block in json.loads(files.read_text(path))["bindings"]:
            bound = {keys.normal(key): action for key, action in block["bindings"].items()}
            if block["context"] in ("Chat", "Global"):
                chat |= bound
            in_dialogs |= {key for key, action in bound.items() if re.match("confirm:|select:", str(action))}
    submitting = (key for key, action in chat.items() if action in _DEFAULTS.values())
    # A key that begins a chord waits for the rest of it.
    prefixes = {key.rpartition(" ")[0] for key, action in chat.items() if action}
    usable = [key for key in submitting if key not in prefixes and not _NEVER_FIRES.search(key)]
    return keys.choose(usable, in_dialogs, path)
