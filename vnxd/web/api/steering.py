"""The routes that change something. Each is one of the commands, and the daemon decides."""

from typing import Annotated

from litestar import Response, post
from litestar.exceptions import ClientException, NotFoundException
from litestar.openapi import ResponseSpec
from litestar.params import FromPath, QueryParameter, RawBody
from msgspec import Meta, Struct

from vnxd.client import asks, editing, land, steering
from vnxd.client.add_once import add_once
from vnxd.client.receipts import ask_history
from vnxd.client.status import get_status
from vnxd.core.model.values import Priority
from vnxd.host.requests import Edit
from vnxd.queue.fields import BadDispatch
from vnxd.web.api.openapi import AddOperation, Operation
from vnxd.web.site import Site, ThisSite, terminal_named

_DISPATCH = "/dispatches/{dispatch_id:str}"
_TERMINAL = "/terminals/{terminal:str}"
DispatchId = Annotated[str, Meta(pattern=r"^[^/\x00]{1,200}$")]
Wait = Annotated[float, QueryParameter(ge=0, le=10, description="Seconds to wait for the outcome")]


class Words(Struct, forbid_unknown_fields=True):
    message: str


class Remark(Struct, forbid_unknown_fields=True):
    message: str | None = None


class Release(Remark, forbid_unknown_fields=True):
    done: bool = False


class Answer(Remark, forbid_unknown_fields=True):
    choice: str | int | None = None


class Change(Struct, forbid_unknown_fields=True):
    priority: Priority | None = None
    after: tuple[DispatchId, ...] | None = None
    hold: bool | None = None
    instruction: str | None = None


class Done(Struct):
    message: str
    """What came of it, for a person."""


class Added(Done):
    dispatch_id: str


class Retried(Done):
    retried: list[str]


class Answered(Done):
    ask_id: str


class Landing(Struct):
    dispatch_id: str
    landing: str | None
    reason: str | None
    detail: str | None
    commit: str | None


def _command(path: str) -> post:
    return post(path, status_code=200, sync_to_thread=True, operation_class=Operation)


@post(
    "/dispatches",
    sync_to_thread=True,
    operation_class=AddOperation,
    responses={200: ResponseSpec(Added, False, "It was known already")},
)
def add_dispatch(site: ThisSite, body: RawBody) -> Response[Added]:
    """As `vnxd add`. With an `id` it is safe to repeat; another dispatch under a known id is a 409."""
    remarks: list[str] = []
    try:
        name, is_new = add_once(site.home, body, site.config, remarks.append)
    except BadDispatch as error:
        raise ClientException(f"cannot queue that: {error}") from None
    said = " ".join([f"{name} is {'queued' if is_new else 'known already'}.", *remarks])
    return Response(Added(said, name), status_code=201 if is_new else 200)


@_command(f"{_DISPATCH}/tell")
def tell(site: ThisSite, dispatch_id: FromPath[str], data: Words) -> Done:
    """As `vnxd tell`."""
    with site.about(dispatch_id):
        waiting = steering.tell(site.home, dispatch_id, data.message)
    return Done(f"Added to {dispatch_id}." + " It still waits for an answer." * bool(waiting))


@_command(f"{_DISPATCH}/edit")
def edit(site: ThisSite, dispatch_id: FromPath[str], data: Change) -> Done:
    """As `vnxd edit`."""
    with site.about(dispatch_id):
        editing.edit(
            site.home, Edit(dispatch_id, data.priority, data.after, hold=data.hold), data.instruction
        )
    return Done(f"{dispatch_id} is edited.")


@_command(f"{_DISPATCH}/cancel")
def cancel(site: ThisSite, dispatch_id: FromPath[str]) -> Done:
    """As `vnxd cancel`."""
    with site.about(dispatch_id):
        if steering.cancel(site.home, dispatch_id):
            return Done(f"{dispatch_id} is out of the merge queue. Its branch stays.")
    return Done(f"{dispatch_id} is being cancelled.")


@_command(f"{_DISPATCH}/retry")
def retry(site: ThisSite, dispatch_id: FromPath[str], data: Remark | None = None) -> Retried:
    """As `vnxd retry`. With a `message` it is a change request."""
    with site.about(dispatch_id):
        retried = steering.retry(site.home, dispatch_id, data.message if data else None)
    return Retried(f"Queued again: {', '.join(retried)}.", retried)


@_command(f"{_DISPATCH}/release")
def release(site: ThisSite, dispatch_id: FromPath[str], data: Release | None = None) -> Done:
    """As `vnxd release`. With `done` its work is accepted as it is."""
    given = data or Release()
    with site.about(dispatch_id):
        steering.release(site.home, dispatch_id, given.message, done=given.done)
    return Done(f"{dispatch_id} is {'accepted as done' if given.done else 'released'}.")


@_command(f"{_DISPATCH}/land")
def land_one(site: ThisSite, dispatch_id: FromPath[str], wait: Wait = 0) -> list[Landing]:
    """As `vnxd land ID --json`, but landing goes on after the reply."""
    with site.about(dispatch_id):
        return _land(site, [dispatch_id], wait)


@_command("/land")
def land_all(site: ThisSite, wait: Wait = 0) -> list[Landing]:
    """As `vnxd land --all --json`, but landing goes on after the reply."""
    return _land(site, [], wait)


def _land(site: Site, ids: list[str], seconds: float) -> list[Landing]:
    result = land.land(site.home, ids, everything=not ids, timeout=seconds, notify=lambda remark: None)
    return [Landing(*each) for each in result.landings]


@_command("/asks/{ask_id:str}/answer")
def answer(site: ThisSite, ask_id: FromPath[str], data: Answer) -> Answered:
    """As `vnxd answer`. `choice` is `yes`, `no`, or numbers such as `1,3`. The first answer wins."""
    if not ask_history(site.home, ask_id):
        raise NotFoundException("no ask has that id")
    choice = None if data.choice is None else str(data.choice).strip().lower()
    answered = asks.answer(site.home, ask_id, choice, data.message)
    return Answered(f"{answered.ask_id} is answered: {answered.effect}.", answered.ask_id)


@_command("/pause")
def pause(site: ThisSite) -> Done:
    """As `vnxd pause`."""
    steering.pause(site.home, None)
    return Done("The fleet is paused. Work that is running goes on.")


@_command("/resume")
def resume(site: ThisSite) -> Done:
    """As `vnxd resume`."""
    resumed = steering.resume(site.home, None)
    stuck = "".join(f" {each.name} is still {each.state}." for each in resumed.stuck)
    return Done(("Resumed." if resumed.changed else "There was nothing to resume.") + stuck)


@_command("/reload")
def reload(site: ThisSite) -> Done:
    """As `vnxd reload`."""
    steering.reload(site.home)
    return Done("The daemon has read its settings again.")


def _in_fleet(site: Site, terminal: str) -> str:
    name, status = terminal_named(terminal), get_status(site.home)
    if status.daemon.running and all(each.name != name for each in status.terminals):
        raise NotFoundException(f"the fleet has no {name}")
    return name


@_command(f"{_TERMINAL}/pause")
def pause_terminal(site: ThisSite, terminal: FromPath[str]) -> Done:
    """As `vnxd pause TERMINAL`."""
    steering.pause(site.home, name := _in_fleet(site, terminal))
    return Done(f"{name} is paused, and takes no new work.")


@_command(f"{_TERMINAL}/resume")
def resume_terminal(site: ThisSite, terminal: FromPath[str]) -> Done:
    """As `vnxd resume TERMINAL`."""
    changed = steering.resume(site.home, name := _in_fleet(site, terminal)).changed
    return Done(f"{name} is resumed." if changed else "There was nothing to resume.")


@_command(f"{_TERMINAL}/rotate")
def rotate(site: ThisSite, terminal: FromPath[str]) -> Done:
    """As `vnxd rotate`."""
    steering.rotate(site.home, name := _in_fleet(site, terminal))
    return Done(f"{name} will write a handover, and get a fresh session.")


@_command(f"{_TERMINAL}/restart")
def restart(site: ThisSite, terminal: FromPath[str]) -> Done:
    """As `vnxd restart`."""
    steering.restart(site.home, name := _in_fleet(site, terminal))
    return Done(f"{name} is being restarted.")


ROUTES = (
    *(add_dispatch, tell, edit, cancel, retry, release, land_one, land_all, answer),
    *(pause, resume, reload, pause_terminal, resume_terminal, rotate, restart),
)
