"""What a person typed, told apart from all that a CLI or vnxd logs in the person's name."""

import re

from vnxd.core.terminal.opening import find_opening

_PASTE = re.compile(
    r'\n{0,2}<pasted_content id="(\w+)">\n((?:(?!<pasted_content id=).)*?)\n</pasted_content id="\1">\n?',
    re.S,
)
_COMMAND = re.compile(r"<command-name>/?([^<]*)</command-name>")
_ARGUMENTS = re.compile(r"(?>.*?<command-args>)(.*)</command-args>", re.S)
_NOT_TYPED = ("<bash-", "<ide_", "<local-command-", "<teammate-message", "<system_instruction")
_REFUSAL = "The user doesn't want to proceed with this tool use."
_ANSWERS = re.compile(r"(?:User has answered your questions|Your questions have been answered): (.*\")", re.S)


def command(prompt: str) -> str | None:
    """Return a slash command as it was typed, or None if the prompt is none."""
    if not prompt.lstrip().startswith("<command-") or not (name := _COMMAND.search(prompt)):
        return None
    arguments = _ARGUMENTS.match(prompt)
    return f"/{name[1]} {unwrapped(arguments[1]) if arguments else ''}".rstrip()


def words(prompt: str) -> str:
    """Return a prompt as it was typed or pasted, or nothing if the CLI wrote it."""
    return "" if prompt.lstrip().startswith(_NOT_TYPED) else command(prompt) or unwrapped(prompt)


def vnxd_subject(prompt: str) -> str | None:
    """Return the subject of a prompt of vnxd's. A person who quotes one further down is not vnxd."""
    opening = find_opening(words(prompt).lstrip().partition("\n")[0])
    return opening[1] if opening else None


def in_dialog(result: str) -> str:
    """Return what a person answered or objected in a dialog, which Claude Code logs as the call's result."""
    if result.startswith(_REFUSAL):
        objection = result.partition("the user said:\n")[2]
        return "" if objection.startswith("The user wants to clarify") else objection
    return found[1] if (found := _ANSWERS.match(result)) else ""


def unwrapped(prompt: str) -> str:
    """Remove the tags that Claude Code puts around a paste."""
    return _PASTE.sub(r"\n\2\n", prompt).strip("\n")
