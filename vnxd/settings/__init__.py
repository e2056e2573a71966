"""`vnxd.toml` and the `VNXD_*` variables, read and checked."""

import json
import os
from pathlib import Path
from typing import Any, Self

from pydantic import (
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, PydanticBaseSettingsSource, SettingsConfigDict

from vnxd.core import errors, notation
from vnxd.core.errors import VnxdError
from vnxd.core.model import values
from vnxd.core.model.policy import Policy
from vnxd.core.model.values import ORCHESTRATOR, Lane
from vnxd.host import files, text, toml, web_token
from vnxd.settings import resolve
from vnxd.settings.tables import (
    AgentSettings,
    RotationSettings,
    Tables,
    TerminalSettings,
    overlaid,
    suggestion,
)


class _Variables(EnvSettingsSource):
    def __call__(self) -> dict[str, Any]:
        withheld = {name.lower(): value for name, value in web_token.withheld.items()}
        self.env_vars = {**withheld, **self.env_vars}
        found = super().__call__()
        # Names arrive in lower case, which is wrong for the variables that an agent is to be given.
        for table in (
            found,
            *(found["terminals"].values() if isinstance(found.get("terminals"), dict) else ()),
        ):
            match table:
                case {"agent": {"env": dict(variables)}} if not isinstance(variables, _Verbatim):
                    table["agent"]["env"] = {name.upper(): value for name, value in variables.items()}
        return found

    def decode_complex_value(self, field_name: str, field: Any, value: Any) -> Any:
        """Decode JSON where it looks like JSON, else text: `VNXD_AGENT__ARGS='--effort low'` works too."""
        try:
            decoded = json.loads(value) if value.lstrip().startswith(("[", "{")) else value
        except ValueError:
            return value
        return _Verbatim(decoded) if isinstance(decoded, dict) else decoded


class _Verbatim(dict[str, Any]):
    """A table given as JSON, whose keys have kept their case."""


class Settings(BaseSettings, Tables):
    model_config = SettingsConfigDict(env_prefix="VNXD_", env_nested_delimiter="__", frozen=True)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (_Variables(settings_cls), init_settings)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.names and not self.parallel:
            raise ValueError("the fleet is empty; set fleet.workers or fleet.orchestrator")
        if self.night_shift.enabled and ORCHESTRATOR not in self.names:
            raise ValueError("night_shift.enabled: the fleet has no T0; set fleet.orchestrator = true")
        if self.dispatch.terminal and self.dispatch.terminal not in self.names:
            raise ValueError(f"dispatch.terminal: the fleet has no {self.dispatch.terminal}")
        for where, name in (
            ("validation.check", self.validation.check),
            *(("dispatch.checks", each) for each in self.dispatch.checks),
            *(("land.checks", each) for each in self.land.checks or ()),
        ):
            if name and name.lower() not in self.checks:
                raise ValueError(f"{where}: there is no [checks.{name}]")
            if name and where != "dispatch.checks" and self.checks[name.lower()].kind == "review":
                raise ValueError(f"{where}: {name} is a review; name a check with a command")
        for name, override in self.terminals.items():
            for key in {"cooldown", "strict_cooldown", "control_pct"} & override.rotation.model_fields_set:
                raise ValueError(f"terminals.{name}.rotation: `{key}` is fleet-wide; set it under [rotation]")
            try:
                self.of(name)
            except ValidationError as error:
                raise ValueError(f"terminals.{name}.rotation: {_explain(error)[0]}") from None
        return self

    @classmethod
    def of_tables(cls, tables: dict[str, Any]) -> Self:
        """Build settings from these tables alone, whatever the environment says."""
        try:
            return cls.model_validate(tables)
        except ValidationError as error:
            raise VnxdError("cannot use those settings: " + "; ".join(_explain(error))) from None

    @property
    def names(self) -> list[str]:
        return [f"T{number}" for number in range(0 if self.fleet.orchestrator else 1, self.fleet.workers + 1)]

    def of(self, terminal: str) -> TerminalSettings:
        """Return one terminal's settings, with its overrides applied."""
        override = self.terminals.get(terminal, TerminalSettings())
        agent, rotation = self.agent, self.rotation
        if "provider" in override.agent.model_fields_set and override.agent.provider != agent.provider:
            agent = agent.model_copy(
                update={"command": None, "args": [], "model": None, "permission_mode": None}
            )
        if terminal == ORCHESTRATOR:
            limits = RotationSettings(warn_tokens=400_000, rotate_tokens=500_000)
            rotation = overlaid(overlaid(limits, rotation), RotationSettings(max_age=0))
        return TerminalSettings.model_construct(
            agent=overlaid(agent, override.agent).model_copy(update={"env": agent.env | override.agent.env}),
            rotation=overlaid(rotation, override.rotation),
            handover=overlaid(self.handover, override.handover),
        )

    @property
    def agents(self) -> dict[str, AgentSettings]:
        """The launch settings of the spawn and headless lanes, for each provider that is set anywhere."""
        found: dict[str, AgentSettings] = {}
        for name in ("", *sorted(self.terminals, key=lambda name: name == ORCHESTRATOR)):
            agent = self.of(name).agent
            found.setdefault(agent.provider, agent)
        return found

    @property
    def dollars(self) -> dict[str, values.Price]:
        """The configured prices, by model.

        A cache price that is left out is the input's, which errs on the high side for reads.
        That of a one-hour write is any other write's.
        """
        return {
            model: values.Price(
                each.input,
                each.output,
                each.input if each.cache_read is None else each.cache_read,
                write := each.input if each.cache_write is None else each.cache_write,
                write if each.cache_write_1h is None else each.cache_write_1h,
            )
            for model, each in self.prices.items()
        }

    @property
    def slots(self) -> list[str]:
        """The names of the terminals of the spawn and headless lanes."""
        caps: dict[Lane, int] = {"spawn": self.lanes.spawn, "headless": self.lanes.headless}
        return [f"{notation.LANE_LETTERS[lane]}{at + 1}" for lane, cap in caps.items() for at in range(cap)]

    @property
    def parallel(self) -> int:
        """The number of dispatches that run at once when none names a lane."""
        lanes = {"session": self.fleet.workers, "spawn": self.lanes.spawn, "headless": self.lanes.headless}
        return max(self.fleet.workers, lanes[self.dispatch.lane])

    @property
    def needs_worktrees(self) -> str | None:
        """The name of a setting that works only where each dispatch has a branch, if one is set."""
        if self.land.auto:
            return "land.auto"
        for name, check in self.checks.items():
            if check.protect or check.kind == "review":
                return f"checks.{name}" + ".protect" * bool(check.protect)
        return None

    @property
    def review_agents(self) -> dict[str, AgentSettings]:
        """The launch settings for each provider that only a review names. No other work fails over to it."""
        named = {each.provider for each in self.checks.values() if each.provider} - self.agents.keys()
        return {name: AgentSettings(provider=name, env=self.agent.env) for name in sorted(named)}

    def policy(self, handover_dir: Path, *, worktrees: bool = False) -> Policy:
        terminals = {name: self.of(name) for name in (*self.names, *self.slots)}
        return resolve.policy(self, terminals, self.of(""), self.agents, str(handover_dir), worktrees)


def _explain(error: ValidationError) -> list[str]:
    problems = []
    for problem in error.errors():
        where = ".".join(str(part) for part in problem["loc"] if part != "[key]")
        message = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        problems.append(f"{where}: {message}" if where else message)
    return problems


def load(path: Path | None) -> Settings:
    """Load the settings. The environment overrides the file, if there is one, and that the defaults."""
    tables = _read(path) if path else {}
    variables = [name for name in os.environ if name.startswith("VNXD_") and "__" in name]
    for name in variables:
        if (table := name.removeprefix("VNXD_").split("__")[0].lower()) not in Settings.model_fields:
            raise VnxdError(
                f"cannot use {name}: unknown table `{table}`; {errors.nearest(table, Settings.model_fields)}"
            )
    source = " and ".join([str(path)] * bool(path) + variables) or "the settings"
    for key in tables.keys() - Settings.model_fields.keys():
        raise VnxdError(f"cannot use {path}: unknown key `{key}`; {suggestion(key, Settings)}")
    try:
        return Settings(**tables)
    except ValidationError as error:
        raise VnxdError(f"cannot use {source}: " + "; ".join(_explain(error))) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        source = text.strip_web_formatting(text.decode(files.read_written(path)))
        tables = {key.lower(): value for key, value in toml.loads(source).items()}
    except OSError as error:
        raise VnxdError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise VnxdError(f"cannot read {path} as TOML: {error}") from None
    if isinstance(terminals := tables.get("terminals"), dict):  # In the same case as the variables' names.
        tables["terminals"] = {name.lower(): table for name, table in terminals.items()}
    return tables
