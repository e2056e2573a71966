"""The page of the terminals, the limits and the queues."""

import contextlib

from litestar.params import FromQuery

from vnxd.client.panes import read_screens
from vnxd.client.status import StatusReport
from vnxd.core.errors import VnxdError
from vnxd.core.quota.pacing import label
from vnxd.core.reasons import FOR_A_PERSON
from vnxd.ui import cells, health, landing, notes
from vnxd.web.pages.frame import Values, draw, page
from vnxd.web.site import AnyRequest, ThisSite

QUEUE_ROWS = 30
SCREENS = 8
"""How many screens are shown, as each costs a call to tmux. Any others are shown one at a time."""


@page("/fleet")
def fleet(request: AnyRequest, site: ThisSite, screen: FromQuery[str] = "") -> str:
    def gather(status: StatusReport) -> Values:
        shown, screens = {screen, *(each.name for each in status.terminals[:SCREENS])}, {}
        with contextlib.suppress(VnxdError):
            screens = {name: site.secrets.mask(it) for name, it in read_screens(site.home, shown).items()}
        answerable = {each.terminal for each in status.asks if each.meanings and not each.is_off_terminal}
        own = {it.name: notes.of_terminal(it, explained=it.name in answerable) for it in status.terminals}
        return {
            "verdict": health.verdict(status),
            "notes": list(notes.of_fleet(status)),
            "terminal_notes": own,
            "shown": shown,
            "screens": screens,
            "cells": cells,
            "landing": landing,
            "window_label": label,
            "for_a_person": FOR_A_PERSON,
            "rows": QUEUE_ROWS,
        }

    return draw(request, site, "fleet.html", gather)


ROUTES = (fleet,)
