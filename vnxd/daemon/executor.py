"""Carrying out the core's effects. Each outcome goes back to it as an input."""

import contextlib
from collections import ChainMap
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, assert_never

import anyio
import structlog
from anyio.abc import TaskGroup
from msgspec.structs import replace

from vnxd import agents
from vnxd.agents.base import LaunchSpec
from vnxd.core import effects, inputs
from vnxd.core.dispatch import loops
from vnxd.core.errors import VnxdError
from vnxd.core.landing.jobs import CheckCommit
from vnxd.core.lifecycle import Process
from vnxd.core.model.hook_policy import HookPolicy
from vnxd.core.model.readings import Reading
from vnxd.core.model.terminal import Purpose, Terminal
from vnxd.core.reasons import Cause, Reason
from vnxd.daemon import answers, launcher, logs, protected_tests, rot
from vnxd.daemon.agent_process import AgentProcess
from vnxd.daemon.landing import LandingJobs
from vnxd.daemon.loop import Loop
from vnxd.daemon.prompt_sender import PromptSender
from vnxd.daemon.status_bars import StatusBars
from vnxd.daemon.workspaces import Workspaces
from vnxd.host import files, processes
from vnxd.host.masking import Secrets
from vnxd.host.paths import Home
from vnxd.host.tmux import Pane, Tmux, TmuxError
from vnxd.prompts import compose, handover
from vnxd.prompts.library import Library
from vnxd.settings import Settings

log = structlog.get_logger()
POLL_SECONDS = 2.0
MOST_RESTS = 3
J = TypeVar("J", bound=effects.Job[Any])


class Executor:
    def __init__(self, home: Home, settings: Settings, loop: Loop, tmux: Tmux, tasks: TaskGroup) -> None:
        self.settings = settings
        self.processes: dict[str, AgentProcess] = {}
        self._home = home
        self._loop = loop
        self._tasks = tasks
        self._tmux = tmux
        self._bars = StatusBars(tmux)
        self._library = Library(home.path / "prompts", self._rule_files)
        self._workspaces = Workspaces(home, lambda: self.settings)
        self._landing = LandingJobs(home, lambda: self.settings, self._workspaces)
        self._checks: dict[effects.Job[effects.CheckOutcome], anyio.CancelScope] = {}
        self._launching: set[str] = set()
        self._unposted: dict[str, HookPolicy] = {}

    def adopt(self) -> None:
        """Take up each agent that the ledger says is running. `poll_panes` finds out which still are."""
        for terminal in self._loop.state.fleet.terminals.values():
            if terminal.process not in (Process.STOPPED, Process.DOWN):
                known = (terminal.session.id, terminal.session.transcript_path) if terminal.session else None
                provider = terminal.provider
                if provider not in agents.PROVIDERS:  # Accepted damage can leave any text in a receipt.
                    provider = self.settings.of(terminal.name).agent.provider
                with self._contained(terminal.name, terminal.launch, "take up the agent"):
                    self._tasks.start_soon(self._watch, self._open(terminal, provider, known))

    @contextlib.contextmanager
    def _contained(self, name: str, launch: int, work: str) -> Iterator[None]:
        """Make an exception in this work cost one agent. The core treats it as a crash, with backoff."""
        try:
            yield
        except Exception as error:
            failed = inputs.SupervisionFailed(name, launch, self._log(name, work, error))
            self._tasks.start_soon(self._loop.submit, failed)

    def _log(self, name: str, work: str, error: Exception) -> str:
        return logs.exception(name, work, error, self.secrets())

    async def _watch(self, process: AgentProcess) -> None:
        with self._contained(process.spec.terminal, process.launch, "watch the agent"):
            await process.watch()

    def _spec(self, terminal: Terminal) -> LaunchSpec:
        return launcher.launch_spec(
            self._home,
            self.settings,
            terminal.name,
            provider=terminal.provider,
            model=terminal.model,
            worktree=terminal.worktree,
            left_to_compact=terminal.arm == "control",
        )

    def _directory(self, name: str) -> Path:
        return self._spec(self._loop.state.fleet.terminals[name]).directory

    def _rule_files(self) -> list[Path]:
        return [self._home.root / Path(name).expanduser() for name in self.settings.rules.files]

    def _open(self, terminal: Terminal, provider: str, known: tuple[str, str | None] | None) -> AgentProcess:
        agent, report = agents.get(provider), self._loop.submit

        def validating(reading: Reading) -> bool:
            prompt = self._loop.state.fleet.terminals[terminal.name].prompt
            return bool(prompt and prompt.purpose is Purpose.BOOTSTRAP and prompt.ref in reading.acknowledged)

        spec, secrets = self._spec(terminal), self.secrets()
        agent = agent.configured(spec)
        process = AgentProcess(spec, terminal.launch, agent, self._tmux, known, report, secrets, validating)
        process.loop_monitor.watch = lambda: loops.watch(self._loop.state, terminal)
        if earlier := self.processes.get(terminal.name):
            process.marked = earlier.marked
        self.processes[terminal.name] = process
        return process

    def marked(self, message: str) -> str:
        """Find the marked form of what an agent said, which may join several of its messages."""
        known = ChainMap(*(each.marked for each in list(self.processes.values())))
        return "\n\n".join(known.get(each, each) for each in message.split("\n\n"))

    def secrets(self) -> Secrets:
        return launcher.secrets(self.settings)

    def agent_pids(self) -> dict[int, str]:
        """Return the terminal of each running agent, by its pid."""
        return {
            each.pane.pid: name for name, each in self.processes.items() if each.pane and not each.pane.dead
        }

    def perform(self, effect: effects.Effect) -> None:
        match effect:
            case HookPolicy():
                self._post(effect)
            case effects.Launch(name, launch):
                terminal = self._loop.state.fleet.terminals[name]
                with self._contained(name, launch, "launch the agent"):
                    self._tasks.start_soon(self._launch, self._open(terminal, terminal.provider, None))
                    self._launching.add(name)
            case effects.Deliver():
                self._tasks.start_soon(self._deliver, self.processes[effect.terminal], effect)
            case effects.EndAgent():
                self._tasks.start_soon(self._job, effect, self._end)
            case effects.ProbeCli():
                self._tasks.start_soon(self._job, effect, self._probe_cli)
            case effects.AnswerRequest():
                self._tasks.start_soon(self._job, effect, self._answer)
            case effects.CollectHandover():
                self._tasks.start_soon(self._job, effect, self._collect)
            case effects.MeasureRereading():
                self._tasks.start_soon(self._job, effect, self._measure_rereading)
            case effects.PrepareWorkspace():
                self._tasks.start_soon(self._job, effect, self._prepare)
            case effects.ExamineMerge():
                self._tasks.start_soon(self._job, effect, self._workspaces.examine)
            case effects.CommitWorkspace():
                self._tasks.start_soon(self._job, effect, self._commit)
            case effects.RemoveWorkspace():
                self._tasks.start_soon(self._job, effect, self._workspaces.remove)
            case effects.PublishResult():
                self._tasks.start_soon(self._job, effect, self._workspaces.publish)
            case effects.BeginReview():
                self._tasks.start_soon(self._job, effect, self._workspaces.begin_review)
            case effects.FreezeWork():
                self._tasks.start_soon(self._job, effect, self._workspaces.freeze)
            case effects.EndReview():
                self._tasks.start_soon(self._job, effect, self._workspaces.end_review)
            case effects.RunCheck():
                self._checks[effect] = anyio.CancelScope()
                self._tasks.start_soon(self._job, effect, self._check)
            case CheckCommit():
                self._checks[effect] = anyio.CancelScope()
                self._tasks.start_soon(self._job, effect, self._check_landing)
            case effects.LandingJob():
                self._tasks.start_soon(self._job, effect, self._landing.run)
            case effects.Abort(job):
                if job in self._checks:
                    self._checks[job].cancel()
            case _:
                assert_never(effect)

    def _post(self, policy: HookPolicy) -> None:
        self._unposted.pop(policy.terminal, None)
        process = self.processes.get(policy.terminal)
        if process and process.launch == policy.launch:
            with self._contained(policy.terminal, policy.launch, "compose a hook's reply"):
                self._write_verdicts(process, policy)

    def _write_verdicts(self, process: AgentProcess, policy: HookPolicy) -> None:
        try:
            texts = compose.hook_texts(policy, process.agent, process.spec, self._library, self.secrets())
            process.launch_dir.post(policy.session_id, process.agent.hook_protocol.verdicts(policy, texts))
        except OSError as error:
            log.warning("cannot write a hook's verdict", terminal=policy.terminal, error=str(error))
            process.launch_dir.withdraw()  # No verdict does less harm than an old one.
            self._unposted[policy.terminal] = policy

    async def _launch(self, process: AgentProcess) -> None:
        name, pane = process.spec.terminal, None
        try:
            if process.spec.directory != self._home.root:
                with process.preparing:
                    await self._workspaces.set_up(name, process.spec.directory)
            if not process.closed.is_set():
                script = await anyio.to_thread.run_sync(
                    launcher.prepare, process.agent, process.spec, process.launch_dir, process.launch
                )
                await self._tmux.launch(name, process.launch, script)
                pane = (await self._tmux.panes()).get(name)
        except (VnxdError, OSError) as error:
            process.exit = Reason(Cause.LAUNCH_FAILED, str(error))
        except Exception as error:
            process.exit = Reason(Cause.LAUNCH_FAILED, self._log(name, "launch the agent", error))
        process.locate(pane)
        self._launching.discard(name)
        await self._watch(process)

    async def _deliver(self, process: AgentProcess, delivery: effects.Deliver) -> None:
        name, ref = delivery.terminal, delivery.ref
        with self._contained(name, delivery.launch, "send a prompt"):
            parts = (delivery, process.agent, process.spec, self._library, self.secrets())
            try:
                if delivery.merge:  # Its sides are looked up in the index, which may need a rebuild.
                    paste = await anyio.to_thread.run_sync(compose.prompt, *parts, abandon_on_cancel=True)
                else:
                    paste = compose.prompt(*parts)
            except VnxdError as error:
                delivered = inputs.Delivered(name, ref, "unwritable", detail=str(error))
            else:
                delivered = await PromptSender(process, delivery, paste).deliver()
            await self._loop.submit(delivered)

    async def _job(self, job: J, work: Callable[[J], Awaitable[object]]) -> None:
        try:
            result = await work(job)
        except (VnxdError, OSError) as error:
            log.warning("will try again", job=type(job).__name__, error=str(error))
            await self._loop.submit(inputs.JobFailed(job))
        else:
            await self._loop.submit(inputs.JobFailed(job) if result is None else inputs.JobDone(job, result))

    async def _answer(self, job: effects.AnswerRequest) -> object:
        with self._contained(job.terminal, job.launch, "give an answer"), contextlib.suppress(TmuxError):
            return await answers.give(self.processes.get(job.terminal), job, self.secrets())
        return None

    async def _check(self, job: effects.RunCheck) -> effects.CheckOutcome | None:
        try:
            with self._checks[job]:
                directory = self._directory(job.terminal)
                return await protected_tests.run(self._home, self.settings, self._workspaces, job, directory)
            return None
        except (VnxdError, OSError):
            raise
        except Exception as error:
            why = Reason(Cause.CANNOT_RUN, self._log(job.terminal, "run the check", error))
            return effects.CheckOutcome(seconds=0, output_path="", error=why)
        finally:
            del self._checks[job]

    async def _check_landing(self, job: CheckCommit) -> object:
        try:
            with self._checks[job]:
                return await self._landing.run(job)
            return None
        finally:
            del self._checks[job]

    async def _prepare(self, job: effects.PrepareWorkspace) -> object:
        await self.processes[job.terminal].end_detached()
        return await self._workspaces.prepare(job)

    async def _commit(self, job: effects.CommitWorkspace) -> object:
        await self._point_back(job.terminal)
        return await self._workspaces.commit(job)

    async def _end(self, job: effects.EndAgent) -> bool:
        if (process := self.processes.get(job.terminal)) and process.launch == job.launch:
            await process.end()
            await self._point_back(job.terminal)
        else:  # It could not be launched or taken up, so only its marker can find what is left of it.
            await anyio.to_thread.run_sync(
                processes.end, launcher.marker(self._home, job.terminal, job.launch), None
            )
        return True

    async def _probe_cli(self, job: effects.ProbeCli) -> bool | None:
        spec = self._spec(self._loop.state.fleet.terminals[job.terminal])
        version = agents.get(spec.settings.provider).version
        with contextlib.suppress(VnxdError):
            return bool(await anyio.to_thread.run_sync(version, spec, abandon_on_cancel=True))
        return None

    async def _point_back(self, name: str) -> None:
        """Undo what the agent's `pip install -e .` did to an environment of the user's."""
        spec = self._spec(self._loop.state.fleet.terminals[name])
        if code := launcher.branch_code(self._home, name, spec.directory, spec.environment):
            await anyio.to_thread.run_sync(code.point_back)

    async def _collect(self, job: effects.CollectHandover) -> effects.Handover | effects.Incomplete | None:
        """Collect a handover.

        If that fails and the session cannot be asked again, use whatever there is, as a dispatch waits.
        """
        launch = self._loop.state.fleet.terminals[job.terminal].launch
        try:
            return await self._read_handover(job)
        except OSError:
            raise
        except Exception as error:
            detail = self._log(job.terminal, "collect a handover", error)
        if job.last or not job.rotation_id:
            return await anyio.to_thread.run_sync(handover.last_resort, job)
        await self._loop.submit(inputs.SupervisionFailed(job.terminal, launch, detail))
        return None

    async def _read_handover(self, job: effects.CollectHandover) -> effects.Handover | effects.Incomplete:
        process = self.processes.get(job.terminal)
        if job.rotation_id and not job.last and process and process.pane:
            with contextlib.suppress(TmuxError, OSError):
                screen = process.scrub(await self._tmux.capture(process.pane.id, history_lines=200))
                files.write(Path(job.path).with_suffix(".screen.txt"), screen.rstrip() + "\n", durable=False)
        reply = handover.fullest_reply(job)
        said = self.secrets().unmark(self.marked(reply))
        result = await anyio.to_thread.run_sync(
            handover.collect,
            replace(job, final_message=said),
            self._home,
            self._directory(job.terminal),
            self._library,
            bool(process and process.agent.hands_over_by_reply),
        )
        if (
            isinstance(result, effects.Handover)
            and not job.last
            and (agent := agents.PROVIDERS.get(job.provider))
        ):
            return await anyio.to_thread.run_sync(rot.measured, result, job, agent, self._home)
        return result

    async def _measure_rereading(self, job: effects.MeasureRereading) -> object:
        prices = self._spec(self._loop.state.fleet.terminals[job.terminal]).prices
        return await anyio.to_thread.run_sync(rot.reread, job, prices, abandon_on_cancel=True)

    async def poll_panes(self) -> None:
        """Ask tmux about all the panes at once, now and then."""
        while True:
            polled_seq = self._loop.state.fleet.seq
            # An answer that was on its way during a launch says nothing about the new pane.
            settled = [each for name, each in self.processes.items() if name not in self._launching]
            try:
                panes = await self._tmux.panes()
                for process in settled:
                    process.locate(panes.get(process.spec.terminal))
                await self._close_windows(panes)
                await self._bars.update(self._loop.state, panes)
            except TmuxError as error:
                log.warning("cannot list the panes", error=str(error))
            for policy in list(self._unposted.values()):
                self._post(policy)
            await self._until_next_poll(polled_seq)

    async def _until_next_poll(self, polled_seq: int) -> None:
        """Wait for the next poll.

        Each call to tmux starts a process, so a fleet at rest is polled less often.
        """
        for _ in range(MOST_RESTS):
            await anyio.sleep(POLL_SECONDS)
            resting = all(each.at_rest for each in self.processes.values())
            if not resting or self._unposted or self._loop.state.fleet.seq != polled_seq:
                return

    async def _close_windows(self, panes: dict[str, Pane]) -> None:
        """Close the windows of retired terminals, and of slots whose dispatch is over."""
        state = self._loop.state
        for name in panes.keys() - state.policy.permanent:
            terminal = state.fleet.terminals.get(name)
            if terminal and terminal.process in (Process.STOPPED, Process.DOWN):
                await self._tmux.remove(panes[name])

    async def close(self, *, remove_panes: bool) -> None:
        for process in self.processes.values():
            process.launch_dir.withdraw()
        if remove_panes:
            with contextlib.suppress(TmuxError):
                for pane in (await self._tmux.panes()).values():
                    await self._tmux.remove(pane)
