"""The page of `vnxd rot --serve`, which here can also judge a terminal's session."""

import functools
from pathlib import Path

import anyio
from litestar import Response, post
from litestar.datastructures import UploadFile
from litestar.params import FromQuery

from vnxd.client.status import StatusReport
from vnxd.insight import example
from vnxd.insight.rot import analyse
from vnxd.ui import rot_server
from vnxd.web.pages.frame import Values, draw, page, with_charts
from vnxd.web.site import AnyRequest, Site, ThisSite

MAX_UPLOAD_BYTES = 64 * 2**20


@page("/rot")
def rot(request: AnyRequest, site: ThisSite, terminal: FromQuery[str] = "") -> Response[str]:
    def gather(status: StatusReport) -> Values:
        found = next((each for each in status.terminals if each.name == terminal), None)
        if not (found and found.transcript_path and Path(found.transcript_path).is_file()):
            return _values(
                site, problem=f"{terminal} has no conversation yet." * bool(terminal), chosen=terminal
            )
        judge = None
        if limit := found.rotate_at_tokens:
            judge = functools.partial(
                analyse, window=found.context_window, rotate_pct=100, rotate_tokens=limit
            )
        transcript = Path(found.transcript_path).read_bytes()
        return _values(site, f"The session on {terminal}", transcript, judge=judge, chosen=terminal)

    return with_charts(draw(request, site, "rot_frame.html", gather))


@post("/rot", status_code=200, request_max_body_size=MAX_UPLOAD_BYTES)
async def judge_given(request: AnyRequest, site: ThisSite) -> Response[str]:
    form = await request.form()
    if (use := str(form.get("use"))) == "demo":
        name, transcript = "A made-up session", example.transcript()
    elif isinstance(given := form.get(use) or "", UploadFile):
        name, transcript = given.filename, await given.read()
    else:
        name, transcript = "", str(given).encode(errors="replace")
    values = await anyio.to_thread.run_sync(_values, site, name, transcript)
    return with_charts(
        await anyio.to_thread.run_sync(draw, request, site, "rot_frame.html", lambda _: values)
    )


def _values(
    site: Site,
    name: str = "",
    transcript: bytes | None = None,
    *,
    judge: rot_server.Judge | None = None,
    problem: str = "",
    chosen: str = "",
) -> Values:
    own = site.settings.rotation
    judge = judge or functools.partial(analyse, rotate_pct=own.rotate_pct, rotate_tokens=own.rotate_tokens)
    blocks, problem = rot_server.judged(judge, transcript) if transcript is not None else ([], problem)
    return {"name": name, "blocks": blocks, "problem": problem, "chosen": chosen}


ROUTES = (rot, judge_given)
