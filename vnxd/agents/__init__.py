"""The agent CLIs, behind the interface in `base`. The package of each lists its providers in `AGENTS`."""

import importlib
import pkgutil

from vnxd.agents.base import Agent
from vnxd.core.errors import VnxdError, nearest

PROVIDERS: dict[str, Agent] = {
    name: agent
    for package in pkgutil.iter_modules(__path__)
    if package.ispkg
    for name, agent in getattr(importlib.import_module(f"{__name__}.{package.name}"), "AGENTS", {}).items()
}


def get(provider: str) -> Agent:
    if provider not in PROVIDERS:
        raise VnxdError(f"unknown agent.provider `{provider}`; {nearest(provider, PROVIDERS)}")
    return PROVIDERS[provider]


def session_variables() -> set[str]:
    return {name for agent in PROVIDERS.values() for name in agent.session_variables}
