"""The table of what each actor may ask of the daemon. It guards against accidents, and is no sandbox."""

from enum import Enum, auto
from typing import assert_never

from vnxd.core.model.actor import Actor
from vnxd.core.model.policy import Policy


class Action(Enum):
    """A kind of request. Its value ends the sentence "it may not"."""

    READ = "read"
    ROTATE_ITSELF = "rotate its terminal"
    STEER_DISPATCH = "steer dispatches"
    STEER_TERMINAL = "steer terminals, or pause or resume the fleet"
    LAND = "land work"
    CLEAN = "remove branches or files"
    RELOAD = "reload the settings"
    ANSWER = "answer an ask"
    STOP = "stop the fleet"
    ACCEPT_DAMAGE = "accept damage to the ledger"
    SERVE = "serve the web pages, or sign in to them"


class Role(Enum):
    PERSON = auto()
    ORCHESTRATOR = auto()
    WORKER = auto()
    OTHER = auto()


ALLOWED: dict[Role, frozenset[Action]] = {
    Role.PERSON: frozenset(Action),
    Role.ORCHESTRATOR: frozenset(
        {Action.READ, Action.ROTATE_ITSELF, Action.STEER_DISPATCH, Action.STEER_TERMINAL, Action.RELOAD}
    ),
    Role.WORKER: frozenset({Action.READ, Action.ROTATE_ITSELF}),
    Role.OTHER: frozenset({Action.READ}),
}
"""A new action is a person's alone until it is listed for another role."""


def role(actor: Actor, policy: Policy) -> Role:
    match actor.kind:
        case "person":
            return Role.PERSON
        case "agent":
            own = policy.of(actor.terminal or "")
            return Role.ORCHESTRATOR if own.leads_fleet or own.is_personal else Role.WORKER
        case "check" | "unknown":
            return Role.OTHER
        case _:
            assert_never(actor.kind)


def refusal(actor: Actor, action: Action, policy: Policy) -> str | None:
    """Say why the actor may not do this, or return None if it may."""
    return None if action in ALLOWED[role(actor, policy)] else denied(actor, action)


def denied(actor: Actor, action: Action) -> str:
    return f"{actor} may not {action.value}; ask a person to run this in a shell of their own"
