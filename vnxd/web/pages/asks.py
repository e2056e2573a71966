"""The page "Needs you", and that of one ask, which is where an alert leads."""

from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from vnxd.client.asks import list_asks
from vnxd.client.receipts import ask_history
from vnxd.client.status import StatusReport
from vnxd.core.model.inbox import Ask
from vnxd.ui import health, notes
from vnxd.web.api.reading import Offset
from vnxd.web.pages.frame import Values, draw, page
from vnxd.web.site import AnyRequest, Site, ThisSite

ASKS_SHOWN = 50


def _open_asks(site: Site, status: StatusReport) -> list[Ask]:
    """List the open asks in full.

    Those in the status have only the ends of their texts, and after a crash the latest may be missing.
    """
    return list_asks(site.home).asks if status.asks or not status.daemon.running else []


def _troubles(status: StatusReport) -> list[notes.Note]:
    """List what is no ask, and yet will not mend without a person."""
    down = [each for each in status.terminals if each.state == "down" or each.log_unreadable]
    of_terminals = (each for each in notes.of_terminals(status, down) if "red" in each.style)
    return [*notes.of_fleet(status), *of_terminals, *notes.of_rejected(status)]


@page("/", "/asks")
def needs_you(request: AnyRequest, site: ThisSite, offset: Offset = 0) -> str:
    def gather(status: StatusReport) -> Values:
        asks, end = _open_asks(site, status), offset + ASKS_SHOWN
        return {
            "asks": asks[offset:end] or asks[:ASKS_SHOWN],
            "offset": offset,
            "following": end if asks[end:] else None,
            "troubles": _troubles(status),
            "verdict": health.verdict(status),
        }

    return draw(request, site, "needs_you.html", gather)


@page("/asks/{ask_id:str}")
def one_ask(request: AnyRequest, site: ThisSite, ask_id: FromPath[str]) -> str:
    def gather(status: StatusReport) -> Values:
        asks = _open_asks(site, status)
        ask = next((each for each in asks if each.ask_id == ask_id), None)
        if not (history := [] if ask else ask_history(site.home, ask_id)) and not ask:
            raise NotFoundException("no ask has that id")
        return {"ask": ask, "ask_id": ask_id, "history": history, "others": len(asks) - bool(ask)}

    return draw(request, site, "one_ask.html", gather)


ROUTES = (needs_you, one_ask)
