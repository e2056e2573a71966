"""The application: it keeps the page up to date, and turns keys into commands."""

import asyncio
import contextlib
import time
from typing import Any

from rich.text import Text
from textual import events
from textual.app import App, ComposeResult, SuspendNotSupported
from textual.timer import Timer

from vnxd.core.errors import VnxdError
from vnxd.core.model.inbox import Ask
from vnxd.host.requests import Cancel, Pause, Release, Request, Resume, Rotate
from vnxd.host.text import one_line
from vnxd.ui.top.ask_panel import AskPanel
from vnxd.ui.top.backend import Backend, in_thread
from vnxd.ui.top.history import Feed
from vnxd.ui.top.page import Page
from vnxd.ui.top.page_widget import PageWidget

SLOWEST_POLL_SECONDS = 5
MESSAGE_SECONDS = 8
_FAR = 10**9
_MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -10, "pagedown": 10, "home": -_FAR, "end": _FAR}


class Top(App[None]):
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, backend: Backend, *, poll_seconds: float = 1.0, patience_seconds: float = 4.0) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # The terminal's own colours, on its own background.
        self.page = Page()
        self._backend = backend
        self._poll_seconds = poll_seconds
        self._patience_seconds = patience_seconds
        self._widget = PageWidget(self.page.lines)
        self._commanded = asyncio.Event()
        self._moved = asyncio.Event()
        self._to_cancel: str | None = None
        self._fading: Timer | None = None
        self._alarmed = True

    def compose(self) -> ComposeResult:
        yield self._widget

    def on_mount(self) -> None:
        self.run_worker(self._watch_fleet())
        self.run_worker(self._watch_screen())

    async def _sleep(self, seconds: float, unless: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await unless.wait()
        unless.clear()

    async def _watch_fleet(self) -> None:
        page, feed = self.page, Feed(self._backend.ledger)
        while True:
            try:
                page.history.take(await in_thread(feed.read))
            except OSError as error:
                self._say(f"cannot read the ledger: {error.strerror}; run `vnxd doctor`", "red")
            began = time.monotonic()
            await self._ask()
            self._show()
            # A status with thousands queued takes the daemon a while, and watching must not slow it.
            spare = min(SLOWEST_POLL_SECONDS, 10 * (time.monotonic() - began)) * self._poll_seconds
            await self._sleep(max(self._poll_seconds, spare), self._commanded)

    async def _ask(self) -> None:
        page, answer = self.page, in_thread(self._backend.status)
        try:
            if not (await asyncio.wait([answer], timeout=self._patience_seconds))[0]:
                page.trouble = page.trouble or "the daemon does not answer; see .vnxd/daemon.log"
                self._show()
            page.status, page.trouble = await answer, None
        except (VnxdError, OSError) as error:
            page.trouble = str(error)
            return
        finally:
            answer.cancel()
        page.history.sample(page.status)
        page.selection.follow(page.status)
        if page.selection.terminal and page.selection.terminal.name != page.screen[0]:
            self._moved.set()

    def _show(self) -> None:
        alarmed = self.page.verdict().plain.startswith("✗")
        if alarmed and not self._alarmed:
            self.bell()
        self._alarmed = alarmed
        self._widget.redraw()

    async def _watch_screen(self) -> None:
        while True:
            if terminal := self.page.selection.terminal:
                try:
                    screen = terminal.name, await self._backend.screen(terminal.name)
                except (VnxdError, OSError) as error:
                    screen = terminal.name, f"No screen to show ({error})"
                if screen != self.page.screen:
                    self.page.screen = screen
                    self._widget.redraw()
            await self._sleep(self._poll_seconds, self._moved)

    def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        to_cancel, self._to_cancel = self._to_cancel, None
        self._say(None)
        if to_cancel and event.key in ("y", "Y"):
            self._command(Cancel(to_cancel), to_cancel, f"{to_cancel} is being cancelled.")
        elif to_cancel:
            self._say(f"{to_cancel} is left as it is.")
        elif self.page.asking:
            self._handle_key_in_panel(self.page.asking, event)
        elif self.page.helping:
            self.page.helping = False
        else:
            self._handle_key(event.key)
        self._widget.redraw()

    def on_paste(self, event: events.Paste) -> None:
        if self.page.asking:
            self.page.asking.paste(event.text)
            self._widget.redraw()

    def _handle_key_in_panel(self, panel: AskPanel, event: events.Key) -> None:
        if event.key in ("escape", "ctrl+c"):
            self.page.asking = None
        elif event.key != "enter":
            panel.press(event.key, event.character)
        elif request := panel.request():
            self.page.asking = None
            self._command(request, request.target, f"{request.target} is answered.")

    async def _open_ask(self) -> None:
        """Open the selected item's ask, or else the oldest that can be answered from here."""
        terminal, dispatch_id = self.page.selection.terminal, self.page.selection.dispatch_id

        def is_selected(ask: Ask) -> bool:
            if terminal:
                return ask.terminal == terminal.name and not ask.is_off_terminal
            return ask.dispatch_id == dispatch_id

        try:
            asks = await in_thread(self._backend.asks)
        except (VnxdError, OSError) as error:
            self._say(str(error), "bold red")
            return
        if asks:
            self.page.asking = AskPanel(min(asks, key=lambda ask: (not is_selected(ask), not ask.meanings)))
            self._widget.redraw()
        else:
            self._say("Nothing waits for you.")

    def _handle_key(self, key: str) -> None:
        page, selection = self.page, self.page.selection
        terminal, dispatch_id = selection.terminal, selection.dispatch_id
        match key:
            case "q" | "ctrl+c":
                self.exit()
            case "question_mark":
                page.helping = True
            case "i":
                self.run_worker(self._open_ask())
            case "tab" | "shift+tab":
                selection.switch()
                self._moved.set()
            case _ if key in _MOVES:
                selection.move(_MOVES[key])
                self._moved.set()
            case "P" if page.status:
                self._toggle_pause(None, paused=page.status.paused)
            case "p" if terminal:
                self._toggle_pause(terminal.name, paused=terminal.paused)
            case "r" if terminal:
                name = terminal.name
                self._command(Rotate(name), name, f"{name} will be rotated at its next boundary.")
            case "a" | "enter" if terminal:
                self._attach_to(terminal.name)
            case "u" if dispatch_id:
                self._command(Release(dispatch_id), dispatch_id, f"{dispatch_id} is queued.")
            case "c" if dispatch_id:
                cost = f" {terminal.name}'s agent is ended." if terminal else ""
                self._say(f"Cancel {dispatch_id}?{cost} y/n", "bold yellow reverse", fades=False)
                self._to_cancel = dispatch_id
            case "p" | "r" | "a" | "enter":
                self._say("Select a terminal first.", "yellow")
            case "u" | "c":
                self._say("Select a dispatch first, or a terminal that has one.", "yellow")

    def _toggle_pause(self, name: str | None, *, paused: bool) -> None:
        request = Resume(name) if paused else Pause(name)
        self._command(request, name, f"{name or 'The fleet'} is {request.name}d.")

    def _command(self, request: Request[Any], target: str | None, done: str) -> None:
        async def send() -> None:
            try:
                await in_thread(lambda: self._backend.command(request))
            except (VnxdError, OSError) as error:
                self._say(str(error), "bold red")
            else:
                self._say(done, "green")
            self._commanded.set()

        self._say(f"Asking the daemon to {request.name} {target or 'the fleet'}…", "dim", fades=False)
        self.run_worker(send())

    def _attach_to(self, name: str) -> None:
        try:
            with self.suspend():
                try:
                    self._backend.attach(name)
                except (VnxdError, OSError) as error:  # Textual would stay suspended if it got out.
                    self._say(str(error), "bold red")
        except SuspendNotSupported:
            self._say(f"cannot attach from here; run `vnxd attach {name}`", "bold red")
        self._commanded.set()

    def _say(self, text: str | None, style: str = "", *, fades: bool = True) -> None:
        if self._to_cancel:  # While `y` would cancel, the question stays on show.
            return
        if self._fading:
            self._fading.stop()
        self._fading = self.set_timer(MESSAGE_SECONDS, lambda: self._say(None)) if text and fades else None
        message = Text(one_line(text, 400), style) if text else None
        if message or self.page.message:
            self.page.message = message
            self._widget.redraw()
