"""The merge queue and the landed branches, as `status` and `top` show them."""

from collections import Counter
from collections.abc import Sequence

from rich.text import Text

from vnxd.client.status import StatusReport
from vnxd.core.model.status import LandedBranch, LandingEntry
from vnxd.host.text import one_line
from vnxd.ui import cells

_STATES = {"checking": "cyan", "repairing": "magenta", "held": "yellow", "queued": ""}
"""In the order in which they are listed."""


def entries(status: StatusReport) -> list[LandingEntry]:
    """List the merge queue, with what is under way first."""
    order = list(_STATES)
    return sorted(status.landing.queue if status.landing else (), key=lambda each: order.index(each.state))


def tally(status: StatusReport) -> str:
    counts = Counter(each.state for each in entries(status))
    return ", ".join(f"{count:,} {state}" for state, count in counts.items()) or "empty"


def rows(shown: Sequence[LandingEntry], width: int) -> list[Text]:
    """Return a line for each: its name, its state, and why it is in that state or else its title."""
    names = [Text(one_line(each.landing_id, 200)) for each in shown]
    room = min(width // 3, max((each.cell_len for each in names), default=0))
    states = max((len(each.state) for each in shown), default=0)
    ages = [f"{cells.age(each.waited_seconds)}  ".lstrip() for each in shown]
    lines = []
    for name, age, entry in zip(names, ages, shown, strict=True):
        why = entry.reason and entry.reason.detail
        name.truncate(room, overflow="ellipsis", pad=True)
        line = Text.assemble(name, (f"  {entry.state:{states}}  ", _STATES[entry.state]))
        line.append(age.rjust(max(map(len, ages))), "dim")
        line.append(
            one_line(why or entry.title, 300), "yellow" if entry.needs_person else "" if why else "dim"
        )
        line.truncate(width, overflow="ellipsis")
        lines.append(line)
    return lines


def branches(status: StatusReport) -> list[Text]:
    """Return a line for each landed branch that exists."""
    known = status.landing.branches if status.landing else ()
    return [_branch(each, status.ahead.get(each.name)) for each in known if each.commit]


def _branch(branch: LandedBranch, ahead: int | None) -> Text:
    base, line = one_line(branch.base_branch, 100), Text(one_line(branch.name, 120))
    if ahead is not None:
        commits = f"{ahead:,} commit" + "s" * (ahead != 1)
        line.append(f" is {commits} ahead of {base}" if ahead else f" is all in {base}")
    if branch.moved_by_hand:
        return line.append(" · moved by hand, and not checked since", "yellow")
    passed = one_line(", ".join(branch.checks), 200)
    line.append(f" · passed {passed}" if passed else " · no check ran", "green" if passed else "yellow")
    return line.append(" · `vnxd land --apply`" * bool(ahead), "dim")
