"""Sending a typed request to the daemon, and decoding its reply."""

from typing import TypeVar, cast, get_args

import msgspec

from vnxd.core.errors import VnxdError
from vnxd.host import control
from vnxd.host.paths import Home
from vnxd.host.requests import Request

POLL_SECONDS = 0.05
RESTART_SECONDS = 15
"""A daemon that goes away in mid-wait may only be restarting."""
R = TypeVar("R")


def ask(home: Home, request: Request[R]) -> R:
    """Return the daemon's reply. Raise `NotRunning` if there is no daemon, and `VnxdError` if it refuses."""
    [reply_type] = get_args(vars(type(request))["__orig_bases__"][0])
    return decode(control.ask(home, **msgspec.to_builtins(request)), cast(type[R], reply_type))


def decode(reply: object, reply_type: type[R]) -> R:
    try:
        return msgspec.convert(reply, reply_type)
    except msgspec.ValidationError as error:
        raise VnxdError(
            f"cannot understand what the daemon wrote ({error}); restart it after an upgrade"
        ) from None
