"""What the pane adds to a reading: dialogs, drafts and people."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from vnxd.agents.base import Agent, Screen
from vnxd.core.model.readings import Activity, Reading
from vnxd.core.reasons import Cause, Reason
from vnxd.host import awake
from vnxd.host.tmux import Pane, Tmux

TYPING_SECONDS = 5
"""After a person's last key, how long the input box is still theirs."""
COPY_MODE_SECONDS = 60
CONFIRM_SECONDS = 0.5
DIALOG_DRAWN_SECONDS = 2.0
UNKNOWN_DIALOG_SECONDS = 15.0
_EXCERPT_LINES = 16


def excerpt(screen: str) -> str:
    lines = [line.rstrip()[:160] for line in screen.splitlines() if line.strip(" ─╌━")]
    return "\n".join(lines[-_EXCERPT_LINES:])


class ScreenMonitor:
    def __init__(
        self, tmux: Tmux, agent: Agent, is_returned: Callable[[str], bool], scrub: Callable[[str], str]
    ) -> None:
        """Monitor one pane.

        `is_returned` tells whether a draft is only a paste of vnxd's that the CLI has handed back.
        `scrub` masks secrets, which it can only find before the lines are cut.
        """
        self._is_returned, self._scrub = is_returned, scrub
        self._tmux = tmux
        self._agent = agent
        self._looked_for: object = None
        self._looked_at = self._since = self._found_at = 0.0
        self._found: Reason | None = None

    @property
    def expects_change(self) -> bool:
        return self._found is not None and awake.now() - self._found_at < 2 * CONFIRM_SECONDS

    def forget(self) -> None:
        self._looked_at = 0.0
        self._looked_for = None

    async def screen(self, pane: Pane) -> Screen:
        return self._agent.read_screen(await self._tmux.capture(pane.id, styled=True))

    async def person_in_the_way(self, pane: Pane) -> Reason | None:
        """Say whether someone is typing or scrolling. Leave an unused copy mode, as it blocks all input."""
        idle_seconds = time.time() - (pane.attended_at_utc or 0)
        if pane.in_mode and idle_seconds < COPY_MODE_SECONDS:
            return Reason(Cause.COPY_MODE, "someone is scrolling the pane; press q to leave copy mode")
        if pane.in_mode:
            await self._tmux.leave_mode(pane.id)
        return Reason(Cause.TYPING, "someone is typing") if idle_seconds < TYPING_SECONDS else None

    async def complete(self, reading: Reading, pane: Pane) -> Reading:
        reading = replace(reading, attended_at_utc=pane.attended_at_utc)
        if reading.over or reading.activity is Activity.BUSY:
            self._looked_for = self._found = None
            return reading
        now, subject = awake.now(), (reading.activity, reading.session_id, reading.progress)
        changed = subject != self._looked_for
        watched = self._found or pane.attended_at_utc or reading.activity is not Activity.IDLE
        if changed or (watched and now - self._looked_at >= CONFIRM_SECONDS / 2):
            if changed:
                self._since = now
            found = await self._look(reading.activity, pane, now - self._since)
            if not (found and self._found and found.code == self._found.code):
                self._found, self._found_at = found, now
            self._looked_for, self._looked_at = subject, now
        if self._found and reading.activity is Activity.IDLE:
            # A screen caught in the middle of a redraw must not call a person out.
            confirmed = self._looked_at - self._found_at >= CONFIRM_SECONDS
            return replace(reading, obstacle=self._found if confirmed else Reason(Cause.REDRAWING))
        if self._found:
            return replace(reading, activity=Activity.DIALOG, obstacle=self._found)
        if reading.activity is Activity.DIALOG:  # It is not drawn yet, and its text is what a person needs.
            return replace(reading, activity=Activity.BUSY if reading.acknowledged else Activity.STARTING)
        return reading

    async def _look(self, activity: Activity, pane: Pane, seconds: float) -> Reason | None:
        screen = await self.screen(pane)
        if activity is Activity.IDLE and (screen.draft is not None or screen.limit_menu):
            draft = Reason(Cause.DRAFT, "its input box holds unsent text; send it or erase it")
            theirs = screen.draft and not self._is_returned(screen.draft)
            return draft if theirs else await self.person_in_the_way(pane)
        if activity is Activity.DIALOG:
            blocked = screen.dialog or self._found is not None or seconds >= DIALOG_DRAWN_SECONDS
        elif activity is Activity.STARTING:
            blocked = screen.dialog or (screen.draft is None and seconds >= UNKNOWN_DIALOG_SECONDS)
        else:
            blocked = True
        shown = excerpt(self._scrub(await self._tmux.capture(pane.id))) if blocked else ""
        return Reason(Cause.DIALOG, shown) if shown else None
