"""Giving a person's answer to the request that it belongs to."""

import anyio
from msgspec.structs import replace

from vnxd.agents.live import capture
from vnxd.core.effects import AnswerRequest
from vnxd.core.model.requests import SettledBy, Settlement
from vnxd.daemon.agent_process import AgentProcess
from vnxd.host import awake
from vnxd.host.masking import Secrets

TRY_SECONDS = 20.0
STEP_SECONDS = 0.25


async def give(process: AgentProcess | None, job: AnswerRequest, secrets: Secrets) -> Settlement | None:
    """Return how the request ended, or None if it is still open."""
    if not process or process.launch != job.launch:
        return Settlement(request_id=job.request_id, by=SettledBy.NOBODY)
    await process.located.wait()
    requests, deadline = process.watcher.requests, awake.now() + TRY_SECONDS
    answer = replace(job.answer, words=secrets.unlabel(job.answer.words))
    while awake.now() < deadline:
        async with process.typing:
            await process.look(at_screen=True)
            if ending := requests.ending(job.request_id):
                return process.scrub_settlement(ending)
            requests.answer(job.request_id, answer, process.now())
            if requests.needs_screen:
                await _use_keys(process, job.request_id)
        await anyio.sleep(STEP_SECONDS)
    return None


async def _use_keys(process: AgentProcess, request_id: str) -> None:
    """Take one step at the dialog, unless a person is using the keyboard and may answer first."""
    pane = (await process.tmux.panes()).get(process.spec.terminal)
    if not pane or pane.launch != process.launch or await process.screen_monitor.person_in_the_way(pane):
        return
    styled = await process.tmux.capture(pane.id, styled=True)
    screen = capture.plain(styled) if process.agent.read_screen(styled).dialog else ""
    if step := process.watcher.requests.next_keys(request_id, screen, process.now()):
        keys, name = step
        if keys.paste:
            await process.tmux.paste(pane, keys.paste, once=name)
        else:
            await process.tmux.press(pane, [keys.key], once=name)
