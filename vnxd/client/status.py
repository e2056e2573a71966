"""The typed status: the daemon's answer, or else the last one that it saved."""

import contextlib

from vnxd.client import connection, status_json
from vnxd.core.model.status import FleetStatus, Status
from vnxd.host import git
from vnxd.host.paths import Home
from vnxd.host.replies import Host, SharedDispatch


class StatusReport(Status, frozen=True, kw_only=True):
    """The daemon's status, with what a client adds to it."""

    rejected: list[str] = []
    paths: dict[str, str] = {}
    hosts: list[Host] | None = None
    """None unless the whole cluster was asked for."""
    shared_queue: list[SharedDispatch] = []
    ahead: dict[str, int] = {}
    """How many commits each landed branch has that its base lacks, where git can say."""


def get_status(home: Home, *, everywhere: bool = False) -> StatusReport:
    """Return the status. With `everywhere` it also has the cluster's hosts and its shared queue."""
    report = connection.decode(status_json.read(home, everywhere=everywhere), StatusReport)
    for branch in report.landing.branches if report.landing else ():
        span = f"refs/heads/{branch.base_branch}..refs/heads/{branch.name}"
        with contextlib.suppress(git.GitError):
            report.ahead[branch.name] = int(git.run(home.root, "rev-list", "--count", span, "--"))
    return report


def saved_status(home: Home) -> FleetStatus:
    """Return the status that the daemon last saved, without asking it."""
    return connection.decode(status_json.saved(home), FleetStatus)
