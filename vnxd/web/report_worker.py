"""Making the report's page. A long ledger takes many seconds, so that is done in a process of its own."""

import os
import sys
from pathlib import Path

from vnxd.host.moments import parse_moment
from vnxd.insight.report import of_ledger
from vnxd.ui.report import page


def report_page(ledger: Path, since: str) -> str:
    """Return the page, or nothing if there is no receipt to report."""
    found = of_ledger(ledger, parse_moment(since) if since else None)
    return page(found) if found else ""


if __name__ == "__main__":
    os.nice(10)
    sys.stdout.buffer.write(report_page(Path(sys.argv[1]), sys.argv[2]).encode())
