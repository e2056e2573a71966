"""What vnxd needs from an agent CLI."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from vnxd.agents.live.launch_directory import LaunchDirectory
from vnxd.agents.live.requests import Requests
from vnxd.agents.live.verdicts import HookProtocol
from vnxd.agents.transcripts.costs import Prices
from vnxd.agents.transcripts.log import Log
from vnxd.agents.transcripts.recollection import Recollection, recollect
from vnxd.agents.transcripts.trace import Tracer
from vnxd.core.model.readings import Reading
from vnxd.host.files import Tail
from vnxd.host.paths import Home

if TYPE_CHECKING:  # The settings are slow to import, and reading a log needs none.
    from vnxd.settings.tables import AgentSettings


@dataclass(frozen=True)
class LaunchSpec:
    """Where and how one terminal's agent runs."""

    home: Home
    terminal: str
    directory: Path
    settings: "AgentSettings"
    environment: dict[str, str]
    headless: bool = False
    """It has no screen, and takes its prompts from its launch directory."""
    rotated: bool = True
    """vnxd rotates its sessions, so the CLI's own compaction should not come first."""
    prices: Prices = field(default_factory=dict)
    has_dollar_budget: bool = False
    """A budget in dollars is set, so the CLI's own cost must be kept current."""
    is_personal: bool = False
    """Its session is a person's, so its shell stays where they leave it."""
    leads_fleet: bool = False
    """It hands out work, so it may run vnxd's commands for that without asking."""
    night_shift: bool = False
    """It is given turns while nobody is there, so it may also steer dispatches without asking."""
    watches_loops: bool = False
    """vnxd stops its loops, so the CLI need not stop to ask a person about one."""

    def folder(self, variable: str, name: str = "") -> Path:
        """Return the directory that this variable names, else `name` in the user's home."""
        home = self.environment.get("HOME") or Path.home()
        return Path(self.environment.get(variable) or Path(home, name))


@dataclass(frozen=True)
class Screen:
    draft: str | None
    """What is in the input box, without any hint. None if there is no box."""
    dialog: bool
    blank_rows: int = 0
    """The empty lines that end the draft."""
    limit_menu: bool = False
    """The dialog only offers ways to wait for a usage limit, and Esc closes it without choosing any."""
    failed_ref: int | None = None
    """The prompt of vnxd's under which the CLI says that it could not start a turn."""


NO_BOX = Screen(None, dialog=False)


@dataclass(frozen=True)
class Hindrance:
    """Something in the user's set-up that an agent starts with, but that will keep it from its work."""

    topic: str
    detail: str
    fix: str


@dataclass(frozen=True, kw_only=True)
class Confinement:
    """The settings under which a CLI is safest to leave alone."""

    permission_mode: str | None = None
    args: tuple[str, ...] = ()
    effect: str
    """What its agents then may do, for a person to read."""
    gap: str | None = None
    """What that person must still install or know."""


class Watcher(ABC):
    """Follows one agent process through its sessions, from what it writes.

    Each `now` is on the launch's timeline.
    """

    requests: Requests
    launched_model: str | None = None
    """The model that the settings or the dispatch named, which stands until the CLI says which it uses."""
    needs_prices = False
    """It was launched under a budget in dollars, so its readings name a model that has no price."""

    @abstractmethod
    def __init__(
        self, launch_dir: LaunchDirectory, launch: int, known: tuple[str, str | None] | None, prices: Prices
    ) -> None:
        """Watch one launch. `known` is the id and transcript of the session that the ledger has for it."""

    @abstractmethod
    def poll(self, now: float, *, exited: bool = False) -> list[Reading]:
        """Return the last reading of each session that has ended since the previous poll, then the present
        one.
        """

    @property
    @abstractmethod
    def expects_change(self) -> bool:
        """Something is about to be written that no hook will announce."""

    @property
    @abstractmethod
    def cost_due(self) -> bool:
        """The CLI's figure for the last turn's cost is on its way, and would be lost with the session."""

    @property
    @abstractmethod
    def has_hooks(self) -> bool:
        """Whether a hook has run. The status line does not count, as it runs even with hooks off."""

    @abstractmethod
    def in_dialog(self) -> bool:
        """Return whether the CLI says, this instant, that it shows a dialog."""

    def capture_due(self, now: float, *, just_woken: bool) -> bool:
        """Return whether to capture the pane now. `just_woken` is true just after a paste or a hook."""
        return False

    def capture(self, now: float, title: str, styled: str) -> None:
        raise NotImplementedError


class Agent(ABC):
    clear_command = "/clear"
    session_variables: tuple[str, ...]
    """What this CLI tells its children, and a new session must not inherit."""
    location_variables: tuple[str, ...]
    """What tells this CLI where its files are. They hold no secret, so a unit file may have them."""
    watcher: type[Watcher]
    log: type[Log]
    tracer: type[Tracer]
    hook_protocol: HookProtocol
    tested_version: str
    hooks_by: str
    """How vnxd's hooks reach the CLI, for `doctor` to say."""
    dialog_topics: dict[str, str]
    """For each pattern, what a start-up dialog that matches it is about, in a word or two."""
    handoff_command: str | None = None
    """What a person types into it to have the session rotated."""
    hands_over_by_reply = False
    """Its tools cannot be let into vnxd's home for two files alone, so handover and notes go by reply."""
    forgets_failed_prompts = False
    """It takes a prompt out of the conversation when the request fails, so a resumption repeats the task."""
    clears_by_enter = False
    """Its menu of commands takes Enter, whichever key submits a prompt."""
    enter_can_be_newline = False
    """It takes an Enter that comes soon after a paste for part of the paste."""

    @abstractmethod
    def version(self, spec: LaunchSpec) -> str:
        """Raise VnxdError if the CLI does not run."""

    @abstractmethod
    def check(self, spec: LaunchSpec) -> None:
        """Raise VnxdError if the agent cannot work here."""

    @abstractmethod
    def prepare(self, spec: LaunchSpec, launch_dir: LaunchDirectory) -> tuple[list[str], dict[str, str]]:
        """Write what a launch needs into its directory. Return its command and extra variables."""

    @abstractmethod
    def read_screen(self, styled: str) -> Screen: ...

    @abstractmethod
    def inert(self, spec: LaunchSpec, text: str) -> str:
        """Change the text as little as it takes for the CLI to act on none of it."""

    @abstractmethod
    def role_command(self, spec: LaunchSpec, role: str) -> str | None:
        """Return what to put before a prompt to activate the role, if it is an installed skill."""

    @abstractmethod
    def shows(self, draft: str, lead: str, text: str) -> bool:
        """Return whether the input box holds this paste and nothing else."""

    def hindrances(self, spec: LaunchSpec) -> list[Hindrance]:
        """List what `doctor` should warn of."""
        return []

    @abstractmethod
    def prompt_hooks(self, spec: LaunchSpec) -> list[str]:
        """List the shell commands that the user has the CLI run on each prompt."""

    @abstractmethod
    def confinement(self, writable: Sequence[str], commands: Sequence[str]) -> Confinement:
        """Choose settings for an unattended agent that must run these commands, and write to these caches."""

    def configured(self, spec: LaunchSpec) -> "Agent":
        """Return this agent as the user's settings make it behave in this launch."""
        return self

    @abstractmethod
    def submit_keys(self, spec: LaunchSpec) -> tuple[str, ...]:
        """Return the keys that submit a prompt, for tmux. Raise VnxdError if the user has left none."""

    def logs(self) -> list[Path]:
        """List the logs of the user's own sessions, for `vnxd rot` to take the newest of."""
        return []

    def recollect(self, transcript: Path, dispatch_id: str | None) -> Recollection:
        """Read from a transcript the session's work on that dispatch, or all of its work."""
        tracer = self.tracer()
        events = (event for line in Tail(transcript).lines() for event in tracer.feed(line) or ())
        return recollect(events, dispatch_id)
