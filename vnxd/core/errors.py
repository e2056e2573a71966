"""Errors that are meant for a person."""

from collections.abc import Iterable


class VnxdError(Exception):
    """Something could not be done. The message is for a person: what, to what, and what to do next."""


def nearest(word: str, known: Iterable[str]) -> str:
    """Suggest a known word, as the end of a message about an unknown one."""
    import difflib

    known = sorted(known)
    match = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.6)
    return f"did you mean `{match[0]}`?" if match else f"the valid ones are {', '.join(known)}"


def how_to_install(extra: str) -> str:
    """Say how to add an optional part to this installation, as the end of a message."""
    return f"run `pip install 'vnxd[{extra}]'`, or under pipx `pipx runpip vnxd install 'vnxd[{extra}]'`"


def first_error(error: BaseException) -> BaseException:
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
