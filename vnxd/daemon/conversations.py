"""Copying what is said in each session into the home, for `vnxd log`. It reads only files, in a thread."""

from collections.abc import Callable

import anyio
import structlog

from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.insight.conversations import Copy, Progress, Session

log = structlog.get_logger()
POLL_SECONDS = 2.0
RETRY_SECONDS = 60.0


async def keep(home: Home, secrets: Callable[[], Secrets]) -> None:
    """Keep the copies up to date until cancelled. The next daemon goes on from the saved progress."""
    while True:
        try:
            copier = Copier(home, secrets)
            while True:
                await anyio.to_thread.run_sync(copier.update, abandon_on_cancel=True)
                await anyio.sleep(POLL_SECONDS)
        except OSError as error:
            log.warning("cannot copy a conversation; will try again", error=str(error))
            await anyio.sleep(RETRY_SECONDS)


class Copier:
    def __init__(self, home: Home, secrets: Callable[[], Secrets]) -> None:
        self._home, self._secrets = home, secrets
        self._progress = Progress.load(home)
        self._copies: dict[str, Copy] = {}

    def update(self) -> None:
        before = dict(self._progress.latest)
        for session in self._progress.advance(self._home):
            self._copy(session)
        for session in self._progress.latest.values():
            self._copy(session)
        if self._progress.latest != before:
            self._progress.save(self._home)

    def _copy(self, session: Session) -> None:
        copy = self._copies.get(session.terminal)
        if not copy or copy.session != session:
            copy = self._copies[session.terminal] = Copy(self._home, session)
        try:
            copy.update(self._secrets)
        except OSError:
            raise
        except Exception as error:  # A log of an odd shape must not stop the daemon, or the other copies.
            log.warning("cannot copy a conversation", terminal=session.terminal, error=type(error).__name__)
