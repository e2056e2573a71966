"""Keeping the ledger's index up to date, so that no command finds much to add to it."""

from pathlib import Path

import anyio
import structlog

from vnxd.core.errors import VnxdError
from vnxd.core.model.fleet import Fleet
from vnxd.ledger.index import Index

log = structlog.get_logger()
INTERVAL_SECONDS = 10.0


async def keep_level(ledger: Path, fleet: Fleet) -> None:
    """Check the whole index once, as the machine may have lost power, and then add to it now and then."""

    def update(thorough: bool) -> None:
        with Index(ledger, thorough=thorough):
            pass

    indexed_seq = None
    while True:
        if indexed_seq != (seq := fleet.seq):
            try:
                await anyio.to_thread.run_sync(update, indexed_seq is None, abandon_on_cancel=True)
            except (OSError, VnxdError) as error:
                log.warning("cannot update the ledger's index", error=str(error))
            indexed_seq = seq
        await anyio.sleep(INTERVAL_SECONDS)
