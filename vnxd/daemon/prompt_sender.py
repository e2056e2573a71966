"""Pasting a prompt and pressing Enter, with a look before each.

Enter approves whatever dialog is up, so it is pressed only while the input box shows the paste.
"""

import math

import anyio

from vnxd.agents.base import NO_BOX, Screen
from vnxd.core.effects import Deliver
from vnxd.core.errors import VnxdError
from vnxd.core.inputs import Delivered
from vnxd.core.model.readings import Activity, Outcome
from vnxd.core.model.terminal import Purpose
from vnxd.core.reasons import Cause, Reason
from vnxd.daemon.agent_process import AgentProcess
from vnxd.daemon.screen_monitor import excerpt
from vnxd.host.tmux import Pane, TmuxError
from vnxd.prompts.compose import Paste

POLL_SECONDS = 0.01
SHOWN_SECONDS = 20.0
SWALLOWED_SECONDS = 5.0
IGNORED_SECONDS = 1.0
"""How long a box that an Enter has not changed is left alone."""
MAX_PRESSES = 5
UNRECOGNISED_SECONDS = 1.0
"""How long a box that filled right after the paste must hold still to be taken for it, unrecognised."""

_DIALOG = Reason(Cause.DIALOG, "a dialog covers its input box")
_DRAFT = Reason(Cause.DRAFT, "its input box holds unsent text")


class Obstructed(Exception):
    def __init__(self, reason: Reason | None = None) -> None:
        self.reason = reason


class PromptSender:
    def __init__(self, process: AgentProcess, delivery: Deliver, paste: Paste) -> None:
        self._process = process
        self._delivery = delivery
        self._paste = paste
        self._in_box = process.launch_dir.pasted(delivery.ref) or (paste.lead, paste.text)
        self._pasted = self._submitted = False
        self._screen = NO_BOX

    async def deliver(self) -> Delivered:
        process, delivery = self._process, self._delivery
        if delivery.purpose is Purpose.CLEAR:
            await process.take_last_cost()
        if process.spec.headless:
            return self._queue_prompt()
        try:
            async with process.typing:
                return await self._attempt()
        except Obstructed as obstructed:
            return Delivered(delivery.terminal, delivery.ref, "obstructed", self._pasted, obstructed.reason)
        except TmuxError:
            # The command may yet run, so count on the worst.
            return Delivered(
                delivery.terminal,
                delivery.ref,
                "submitted" if self._submitted else "obstructed",
                self._pasted,
            )
        finally:
            process.screen_monitor.forget()
            process.ring()

    def _queue_prompt(self) -> Delivered:
        """Put the prompt in a headless agent's inbox.

        The agent takes each reference once, so handing one in again cannot double it.
        """
        try:
            self._process.launch_dir.queue_prompt(self._delivery.ref, self._paste.lead + self._paste.text)
        except OSError:
            return Delivered(self._delivery.terminal, self._delivery.ref, "obstructed")
        return Delivered(self._delivery.terminal, self._delivery.ref, "submitted", pasted=True)

    async def _attempt(self) -> Delivered:
        process, delivery = self._process, self._delivery
        if process.launch_dir.is_full():
            raise Obstructed  # No hook could acknowledge the prompt.
        pane = await self._pane()
        if reason := await process.screen_monitor.person_in_the_way(pane):
            raise Obstructed(reason)
        await self._close_limit_menu(pane)
        draft = await self._draft(pane)
        # After the screen, so that an empty box and no acknowledgement are seen in that order.
        await process.look()
        reading = process.reading
        if not reading or reading.activity is not Activity.IDLE or delivery.ref in reading.acknowledged:
            raise Obstructed
        if draft and process.is_returned(draft):
            draft = await self._erase(pane)
        if draft and not self._ours(draft):
            raise Obstructed(_DRAFT)
        if not draft and not delivery.may_paste:
            shown = await self._screen_excerpt(pane)
            if self._screen.failed_ref == delivery.ref:  # So it has not run, and may be given again.
                return Delivered(delivery.terminal, delivery.ref, "unresponsive", detail=shown)
            return Delivered(delivery.terminal, delivery.ref, "gone", detail=shown)
        if not draft and delivery.night_turn and pane.attended_at_utc:
            raise Obstructed(Reason(Cause.ATTACHED, "someone is attached"))  # Since the latest reading.
        self._pasted = True
        if not draft:
            self._in_box = self._paste.lead, self._paste.text
            process.launch_dir.note_paste(delivery.ref, *self._in_box)
            if not await process.tmux.paste(pane, self._paste.text, self._paste.lead):
                raise Obstructed
            if not await self._shown(pane):
                return Delivered(
                    delivery.terminal,
                    delivery.ref,
                    "unresponsive",
                    True,
                    detail=await self._screen_excerpt(pane),
                )
        for _ in range(MAX_PRESSES):
            before = self._screen
            if process.watcher.in_dialog() or process.closed.is_set():
                raise Obstructed(_DIALOG)
            self._submitted = True
            if not await process.tmux.press(pane, self._submit_keys()):
                raise Obstructed
            if not process.agent.enter_can_be_newline or not await self._swallowed(pane, before):
                break
        return Delivered(delivery.terminal, delivery.ref, "submitted", pasted=True)

    async def _erase(self, pane: Pane) -> str:
        """Empty the box with one Ctrl-C, and return what is left. A second could end the CLI."""
        if not await self._process.tmux.press(pane, ("C-c",)):
            raise Obstructed
        with anyio.move_on_after(SHOWN_SECONDS):
            while await self._draft(pane):  # noqa: ASYNC110 (another process draws it)
                await anyio.sleep(POLL_SECONDS)
            return ""
        raise Obstructed(_DRAFT)

    async def _close_limit_menu(self, pane: Pane) -> None:
        """Press Esc if a usage limit has ended the turn and its menu is on screen. It outlasts the reset."""
        process = self._process
        turn = process.reading.turn if process.reading else None
        if not turn or turn.outcome is not Outcome.USAGE_LIMIT:
            return
        if (await process.screen_monitor.screen(pane)).limit_menu and await process.tmux.press_escape(pane):
            with anyio.move_on_after(SHOWN_SECONDS):
                while True:
                    screen = await process.screen_monitor.screen(pane)
                    if not screen.limit_menu and not process.watcher.in_dialog():
                        return
                    await anyio.sleep(POLL_SECONDS)

    async def _swallowed(self, pane: Pane, before: Screen) -> bool:
        """Return whether the CLI has read the Enter and kept the paste. Only then is another one safe.

        That shows as one more line under the paste. A busy Gemini may drop an Enter without a trace, so a
        newline is then pasted after it, which submits nothing if the Enter is merely late.
        """
        probe_at = anyio.current_time() + IGNORED_SECONDS
        with anyio.move_on_after(SWALLOWED_SECONDS):
            while True:
                screen = self._screen = await self._process.screen_monitor.screen(pane)
                if not screen.draft or not self._ours(screen.draft):
                    return False
                if screen.blank_rows > before.blank_rows:
                    return True
                if anyio.current_time() >= probe_at:
                    probe_at = math.inf
                    await self._process.tmux.paste(pane, "\n")
                await anyio.sleep(POLL_SECONDS)
        return False

    def _submit_keys(self) -> tuple[str, ...]:
        """Read the keys afresh, as Claude Code does. If none is left, the next launch says so."""
        process, clearing = self._process, self._delivery.purpose is Purpose.CLEAR
        try:
            return (
                ("Enter",)
                if clearing and process.agent.clears_by_enter
                else process.agent.submit_keys(process.spec)
            )
        except VnxdError:
            raise Obstructed(Reason(Cause.DRAFT, "no key submits a prompt; see `vnxd doctor`")) from None

    async def _screen_excerpt(self, pane: Pane) -> str:
        """Quote the end of the screen.

        The process is about to be ended, and its screen is all that can say what went wrong.
        """
        return excerpt(self._process.scrub(await self._process.tmux.capture(pane.id)))

    async def _pane(self) -> Pane:
        process = self._process
        process.locate((await process.tmux.panes()).get(self._delivery.terminal))
        if not process.pane:
            raise Obstructed
        return process.pane

    def _ours(self, draft: str) -> bool:
        return self._process.agent.shows(draft, *self._in_box)

    async def _draft(self, pane: Pane) -> str:
        screen = self._screen = await self._process.screen_monitor.screen(pane)
        if self._process.closed.is_set():
            raise Obstructed
        if screen.dialog or self._process.watcher.in_dialog():
            raise Obstructed(_DIALOG)
        if screen.draft is None and not self._pasted:
            raise Obstructed
        return screen.draft or ""

    async def _shown(self, pane: Pane) -> bool:
        seen, seen_at = "", 0.0
        deadline = anyio.current_time() + SHOWN_SECONDS
        while (now := anyio.current_time()) < deadline:
            draft = await self._draft(pane)
            if draft and self._ours(draft):
                return True
            if draft != seen:
                seen, seen_at = draft, now
            elif draft and now - seen_at >= UNRECOGNISED_SECONDS:
                # A CLI may change how it shows a paste. But if someone is there, it may be their typing.
                if await self._process.screen_monitor.person_in_the_way(await self._pane()):
                    raise Obstructed(_DRAFT)
                return True
            await anyio.sleep(POLL_SECONDS)
        return False
