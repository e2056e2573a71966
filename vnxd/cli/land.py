"""The `vnxd land` command."""

import sys

import click

from vnxd.cli.id_argument import several_ids
from vnxd.cli.options import DURATION, find_home, json_option, locating, print_json, say
from vnxd.client import land as client
from vnxd.core.errors import VnxdError
from vnxd.core.model.status import LandedBranch
from vnxd.host.paths import Home
from vnxd.host.text import one_line, visible

_NOTHING_TO_DO = {"no_changes": "it adds nothing", "merged_by_hand": "it was merged already"}


@click.command()
@several_ids("completed", required=False)
@click.option("--all", "everything", is_flag=True, help="Land all completed work that has not landed.")
@click.option("--apply", is_flag=True, help="Then fast-forward your base branch to the landed one.")
@click.option("--timeout", type=DURATION, help="Stop waiting after this long, with exit status 124.")
@json_option
@locating
def land(ids: tuple[str, ...], everything: bool, apply: bool, timeout: float | None, as_json: bool) -> None:
    """Merge completed work into vnxd-landed/<base>, which stays green.

    It waits until each dispatch has landed or needs you. Work that is not verified lands only if you name it.

    Exits with 0 if all landed; 4 if one is held or landing has stopped; 1 if one was withdrawn, or
    publishing or --apply failed; 3 if the daemon is not running; and 124 at the timeout.

    \b
    Example:
      vnxd land --all --apply
    """
    if ids and everything:
        raise click.UsageError("give ids or --all, but not both")
    if not (ids or everything or apply):
        raise click.UsageError("name the dispatches to land, or pass --all")
    home = find_home()
    result = client.land(
        home, ids, everything=everything, timeout=timeout, notify=lambda it: say(visible(it))
    )
    if as_json:
        print_json([_as_json(each) for each in result.landings])
    for each in result.landings:
        say(_sentence(each))
    if everything and not result.landings:
        say("There is nothing to land.")
    codes = {{"landed": 0, None: 1}.get(each.state, 4) for each in result.landings}
    for branch in result.branches:
        codes.add(_report(branch))
        if apply and result.over:
            codes.add(_apply(home, branch))
    if apply and result.over and not any(each.commit for each in result.branches):
        say("There is no landed branch to apply.")
    if not result.over:
        say("Timed out, and landing goes on; see `vnxd status`.")
    sys.exit(124 if not result.over else 1 if 1 in codes else max(codes, default=0))


def _as_json(landed: client.Landed) -> dict[str, str | None]:
    name, state, reason, detail, commit = landed
    return {"dispatch_id": name, "landing": state, "reason": reason, "detail": detail, "commit": commit}


def _sentence(landed: client.Landed) -> str:
    name, detail = visible(landed.landing_id), f": {one_line(landed.detail, 400)}" if landed.detail else ""
    if landed.state == "landed":
        remark = _NOTHING_TO_DO.get(landed.reason or "")
        return f"{name} landed" + (f": {remark}" if remark else "")
    if landed.reason == "unverified":
        return f"{name} is held{detail}; `vnxd land {name}` lands it all the same"
    return f"{name} is {landed.state}{detail}" if landed.state else f"{name} was withdrawn"


def _report(branch: LandedBranch) -> int:
    """Say where the branch is, and return the exit status that this calls for."""
    name = visible(branch.name)
    if branch.commit and not branch.moved_by_hand:
        proof = f"has passed {', '.join(branch.checks)}" if branch.checks else "no check has run on"
        say(f"{name} is at {branch.commit[:10]}, which {proof}.")
    if branch.stopped:
        say(f"Landing on {name} has stopped: {visible(branch.stopped.detail)}")
    if branch.publish_error:
        say(f"Publishing {name} failed: {visible(branch.publish_error)}")
    return 1 if branch.publish_error else 4 if branch.stopped and branch.moving else 0


def _apply(home: Home, branch: LandedBranch) -> int:
    try:
        if client.apply(home, branch):
            say(f"Fast-forwarded {visible(branch.base_branch)} to it.")
        elif branch.commit:
            say(f"{visible(branch.base_branch)} has all of that already.")
    except VnxdError as error:
        say(f"vnxd: {visible(str(error))}")
        return 1
    return 0
