"""Choosing the key that submits a prompt, among those that the user has bound to that."""

import re
from collections.abc import Collection, Iterable

from vnxd.core.errors import VnxdError

_SPELLINGS = {"control": "ctrl", "meta": "alt", "opt": "alt", "option": "alt", "return": "enter"}
_MODIFIER_BITS = {"shift": 1, "alt": 2, "ctrl": 4}
_NOT_ITSELF = "cdhijmz"
"""With Ctrl, a terminal sends these letters as another key, or they end or suspend the CLI."""


def normal(binding: str) -> str:
    """Spell a key, or a chord of keys, in one way, such as `ctrl+x alt+ctrl+s`."""

    def stroke(spelt: str) -> str:
        *modifiers, key = (_SPELLINGS.get(each, each) for each in re.split(r"[+-](?=.)", spelt))
        return "+".join((*sorted(modifiers), key))

    return " ".join(map(stroke, binding.lower().split()))


def _for_tmux(stroke: str) -> str | None:
    """Return the arguments of `send-keys`, or None for a key that could answer a dialog or cannot be sent."""
    *modifiers, key = stroke.split("+")
    if not modifiers:
        return {"enter": "Enter"}.get(key) or (key.upper() if re.fullmatch(r"f([1-9]|1[0-2])", key) else None)
    if not re.fullmatch("[a-z]|enter", key) or not set(modifiers) <= _MODIFIER_BITS.keys():
        return None
    if key != "enter" and ("ctrl" not in modifiers or key in _NOT_ITSELF) and modifiers != ["alt"]:
        return None
    if modifiers == ["ctrl"] and key != "enter":
        return f"C-{key}"
    # tmux sends such a key only to a program that has asked for it, so it is spelt out as CSI u.
    sequence = (
        f"\x1b[{13 if key == 'enter' else ord(key)};{1 + sum(map(_MODIFIER_BITS.__getitem__, modifiers))}u"
    )
    return f"-H {sequence.encode().hex(' ')}"


def choose(bindings: Iterable[str], in_dialogs: Collection[str], source: object) -> tuple[str, ...]:
    """Return the strokes of the safest binding, for tmux. `in_dialogs` has the keys that act on a dialog.

    Enter does too, but it is pressed only while the input box shows the paste, and is the best tried.
    """
    usable = {}
    for binding in bindings:
        strokes = binding.split()
        sent = tuple(filter(None, map(_for_tmux, strokes)))
        if binding == "enter":
            return sent
        if strokes and len(sent) == len(strokes) and not ({binding, *strokes} - {"enter"}) & set(in_dialogs):
            usable[binding] = sent
    if not usable:
        raise VnxdError(
            f"cannot submit a prompt: {source} leaves no key for that which vnxd can safely press; "
            "bind Enter or a free Ctrl key to it there"
        )
    return usable[min(usable, key=lambda binding: ("enter" in binding, binding.count("+"), binding))]
