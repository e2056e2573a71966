"""The list of work, and the form that adds to it."""

from typing import Annotated

from litestar.params import FromQuery, QueryParameter

from vnxd.client.status import StatusReport
from vnxd.web.api.reading import Offset, Words, list_dispatches
from vnxd.web.pages.frame import Values, draw, page
from vnxd.web.site import AnyRequest, ThisSite

ROWS = 50
FILTERS = {
    "": "All",
    "needs-you": "Needs you",
    "running,landing": "Running",
    "queued": "Queued",
    "ready,doubtful": "To land",
    "landed": "Landed",
    "failed": "Failed",
}


@page("/work")
def work(
    request: AnyRequest,
    site: ThisSite,
    states: Annotated[str, QueryParameter(name="state")] = "",
    since: FromQuery[str] = "",
    search: Words = "",
    offset: Offset = 0,
) -> str:
    def gather(status: StatusReport) -> Values:
        return {
            "found": list_dispatches(site, [states], since, search, ROWS, offset),
            "waits": {each.dispatch_id: each.waiting_for.detail for each in status.queue},
            "filters": FILTERS,
            "chosen": {"state": states, "since": since, "search": search},
            "offset": offset,
            "rows": ROWS,
        }

    return draw(request, site, "work.html", gather)


@page("/add")
def add(request: AnyRequest, site: ThisSite) -> str:
    return draw(request, site, "add.html", lambda status: {"usual_checks": site.settings.dispatch.checks})


ROUTES = (work, add)
