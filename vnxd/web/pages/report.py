"""The page of `vnxd report`."""

import subprocess
import sys
import threading
import time
from typing import Literal, NamedTuple

from litestar import Response
from litestar.params import FromQuery

from vnxd.client.status import StatusReport
from vnxd.host.paths import Home
from vnxd.web import report_worker
from vnxd.web.pages.frame import Values, content, draw, page, with_charts
from vnxd.web.site import AnyRequest, ThisSite

PERIODS = {"12h": "12 hours", "24h": "24 hours", "7d": "7 days", "": "All"}
Period = Literal["12h", "24h", "7d", ""]
SHORT_LEDGER_BYTES = 2**20
FRESH_SECONDS = 60


class Made(NamedTuple):
    html: str
    at: float
    failed: bool = False


class Reports:
    """The latest report of each period. That of a long ledger is made while its page shows the one before."""

    def __init__(self, home: Home) -> None:
        self._ledger = home.ledger
        self._made: dict[str, Made] = {}
        self._making = threading.Lock()

    def latest(self, since: str) -> tuple[Made | None, bool]:
        """Return the report, if there is one yet, and whether a newer one is to come."""
        if not self._ledger.exists() or self._ledger.stat().st_size <= SHORT_LEDGER_BYTES:
            return Made(report_worker.report_page(self._ledger, since), time.time()), False
        made = self._made.get(since)
        is_stale = not made or time.time() > made.at + FRESH_SECONDS
        if is_stale and self._making.acquire(blocking=False):
            threading.Thread(target=self._make, args=(since,), daemon=True).start()
        return made, is_stale

    def _make(self, since: str) -> None:
        try:
            command = [sys.executable, "-P", "-m", report_worker.__name__, str(self._ledger), since]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
            self._made[since] = Made(done.stdout.decode(), time.time(), failed=bool(done.returncode))
        finally:
            self._making.release()


@page("/report")
def report(request: AnyRequest, site: ThisSite, since: FromQuery[Period] = "") -> Response[str]:
    def gather(status: StatusReport) -> Values:
        made, is_coming = request.app.state.reports.latest(since)
        body = content(made.html) if made else ""
        return {"made": made, "body": body, "is_coming": is_coming, "periods": PERIODS, "since": since}

    return with_charts(draw(request, site, "report.html", gather))


ROUTES = (report,)
