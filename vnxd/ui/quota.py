"""A subscription's usage windows, in a line for each provider."""

import math
from collections.abc import Iterator
from itertools import groupby

from rich.text import Text

from vnxd.client.status import StatusReport
from vnxd.core.model.quota import FRESH_SECONDS
from vnxd.core.model.status import WindowStatus
from vnxd.core.notation import format_duration
from vnxd.core.quota.pacing import label
from vnxd.host.text import one_line


def lines(status: StatusReport) -> Iterator[Text]:
    for provider, group in groupby(status.quota, key=lambda each: each.provider):
        windows = list(group)
        parts = [_window(each, status.reserve_pct) for each in windows]
        if status.reserve_pct:
            parts.append(Text(f"reserve {status.reserve_pct:g}%", "dim"))
        if (age := windows[0].age_seconds) > FRESH_SECONDS:
            parts.append(Text(f"as of {_roughly(age)} ago", "dim"))
        yield Text.assemble(f"{provider}: ", Text(" · ").join(parts))


def _window(window: WindowStatus, reserve_pct: float) -> Text:
    name = one_line(label(window.window), 30)
    if window.used_pct is None or window.resets_in_seconds is None:
        return Text(f"{name} unknown since its reset", "dim")
    style = "red" if window.used_pct >= 100 else "yellow" if window.used_pct >= 100 - reserve_pct else ""
    return Text(
        f"{name} {math.floor(window.used_pct)}%, resets in {_roughly(window.resets_in_seconds)}", style
    )


def _roughly(seconds: float) -> str:
    days, hours = divmod(round(seconds / 3600), 24)
    return f"{days}d {hours}h" if days else format_duration(seconds if seconds < 60 else seconds // 60 * 60)
