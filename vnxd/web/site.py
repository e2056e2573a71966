"""All that a route needs to know about the fleet that it serves."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from litestar import Request
from litestar.di import NamedDependency
from litestar.exceptions import NotFoundException
from litestar.params import SkipValidation

from vnxd.client.lookup import receipts_of
from vnxd.core.errors import VnxdError
from vnxd.core.notation import parse_any_terminal
from vnxd.host.control import NotRunning
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home, short_name
from vnxd.host.text import one_line
from vnxd.settings import Settings
from vnxd.web.changes import Changes
from vnxd.web.credentials import Credentials

_MAX_NAME_BYTES = 240


@dataclass(frozen=True, kw_only=True)
class Site:
    home: Home
    config: Path | None
    settings: Settings
    """As they were when the server started."""
    secrets: Secrets
    credentials: Credentials
    port: int
    read_only: bool
    changes: Changes

    @property
    def cookie_name(self) -> str:
        """A browser keeps one set of cookies for all ports of a host, so each server needs its own name."""
        return f"vnxd-{short_name(self.home.path)[-10:]}-{self.port}"

    @contextlib.contextmanager
    def about(self, dispatch_id: str) -> Iterator[None]:
        """Turn a refusal into a 404 if no such dispatch is known here.

        The command is tried first, because it can succeed on a dispatch that only another host has.
        """
        unknown = NotFoundException(f"no dispatch has the id {one_line(dispatch_id, 200)}")
        if not dispatch_id.isprintable() or len(dispatch_id.encode()) > _MAX_NAME_BYTES:
            raise unknown
        try:
            yield
        except NotRunning:
            raise
        except VnxdError:
            if receipts_of(self.home, dispatch_id) or self.home.shared(dispatch_id).exists():
                raise
            raise unknown from None


def terminal_named(name: str) -> str:
    try:
        return parse_any_terminal(name)
    except ValueError as error:
        raise NotFoundException(str(error)) from None


ThisSite: TypeAlias = NamedDependency[SkipValidation[Site]]
AnyRequest: TypeAlias = Request[Any, Any, Any]
