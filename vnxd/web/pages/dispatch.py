"""The page of one dispatch."""

from collections import deque
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from litestar.params import FromPath, FromQuery, QueryParameter

from vnxd.client import conversation, diff
from vnxd.client.show import describe_dispatch
from vnxd.client.status import StatusReport
from vnxd.core.errors import VnxdError
from vnxd.core.lifecycle import ENDED
from vnxd.core.model.inbox import Ask, both_ends, end_of
from vnxd.host import files
from vnxd.insight.story import caveats, whereabouts
from vnxd.ledger.reader import Row
from vnxd.ui import forks, receipts
from vnxd.web.pages import patches
from vnxd.web.pages.frame import Values, draw, page, tone
from vnxd.web.site import AnyRequest, Site, ThisSite

DIFF_LINES = 1500
ENTRIES = 60
ENTRY_CHARACTERS = 8000
OUTPUT_CHARACTERS = 8000
RECEIPTS = 200


class Moment(NamedTuple):
    """One receipt of the timeline."""

    row: Row
    words: str
    tone: str


@page("/work/{dispatch_id:str}")
def dispatch(
    request: AnyRequest,
    site: ThisSite,
    dispatch_id: FromPath[str],
    whole: FromQuery[bool] = False,
    upto: Annotated[int | None, QueryParameter(ge=1, le=2**53)] = None,
) -> str:
    """`whole` shows all of a long diff and timeline, and `upto` an earlier part of the conversation."""

    def gather(status: StatusReport) -> Values:
        with site.about(dispatch_id):
            story = describe_dispatch(site.home, dispatch_id, lambda remark: None)
        rows = story["timeline"] if whole else story["timeline"][-RECEIPTS:]
        place = story | {"landing_detail": None} if story["asks"] else story  # Its ask says why.
        return {
            "it": story,
            "ended": story["state"] in (*ENDED, "rejected"),
            "asks": msgspec.convert(story["asks"], list[Ask]),
            "caveats": caveats(story),
            "whereabouts": whereabouts(place, completed=story["state"] == "completed"),
            "task": site.secrets.mask(files.read_text(site.home.instruction(dispatch_id))).rstrip(),
            "checks": _checks(site, story),
            "fork": (forks.headline(tree), list(forks.lines(tree))) if (tree := story["fork"]) else None,
            "timeline": [_moment(row) for row in rows],
            **_changes(site, dispatch_id, whole),
            **_conversation(site, dispatch_id, upto),
        }

    return draw(request, site, "dispatch.html", gather)


def _checks(site: Site, story: dict[str, Any]) -> list[tuple[Row, str]]:
    """Return the latest run of each check, with the end of its output."""

    def output(row: Row) -> str:
        path = Path(row["output_path"]).resolve()
        is_ours = path.is_relative_to(site.home.path.resolve())
        return end_of(files.read_text(path).rstrip(), OUTPUT_CHARACTERS) if is_ours else ""

    latest = {row["check"]: row for row in story["checks"] if row.get("kind") != "review"}
    return [(row, output(row)) for row in latest.values()]


def _moment(row: Row) -> Moment:
    line = receipts.line(row | {"dispatch_id": None})
    event = line.plain.find(row["event_type"])
    style = next((span.style for span in line.spans if span.start == event), "")
    return Moment(row, line.plain.partition(row["event_type"])[2].strip(), tone(style))


def _changes(site: Site, dispatch_id: str, whole: bool) -> Values:
    try:
        found = diff.diff(site.home, dispatch_id)
    except VnxdError as error:
        return {"patches": [], "no_patches": _reason(error)}
    most = diff.MAX_PATCH_CHARACTERS if whole else DIFF_LINES
    split = [(each, patches.files_of(site.secrets.mask(each.text), most)) for each in found if each.text]
    return {"patches": split, "no_patches": "it has changed nothing"}


def _conversation(site: Site, dispatch_id: str, upto: int | None) -> Values:
    """Return the latest entries, each with its number."""
    try:
        latest = deque(enumerate(islice(conversation.conversation(site.home, dispatch_id), upto)), ENTRIES)
    except VnxdError as error:
        return {"entries": [], "no_entries": _reason(error)}
    gap = "\n… (`vnxd log` has all of it)\n"
    entries = [(number, it, both_ends(it.text, ENTRY_CHARACTERS, gap)) for number, it in latest]
    return {"entries": entries, "no_entries": "nothing has been said yet", "upto": upto}


def _reason(error: VnxdError) -> str:
    """Return a refusal without its opening, which repeats the page's subject."""
    return str(error).split(": ", 1)[-1]


ROUTES = (dispatch,)
