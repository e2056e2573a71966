"""The status of each of this user's fleets."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from vnxd.client.status import StatusReport, get_status
from vnxd.core.errors import VnxdError
from vnxd.host import paths
from vnxd.host.paths import Home


class FleetReport(NamedTuple):
    home: Home
    status: StatusReport | None
    error: str | None = None
    """Why it has no status."""


def list_fleets() -> list[FleetReport]:
    """Ask all the daemons at once, so that one that hangs delays the answer only once."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_report, paths.all_homes()))


def _report(home: Home) -> FleetReport:
    try:
        return FleetReport(home, get_status(home))
    except (VnxdError, OSError) as error:
        return FleetReport(home, None, str(error))
