"""What must hold of asks after any run."""

from collections import Counter

from vnxd.core import receipts as r
from vnxd.core.asks.parking import REFUSAL
from vnxd.core.model.requests import Answer, SettledBy

SLACK_SECONDS = 5


def an_answer_takes_effect_once_on_its_own_call(world):
    """vnxd gives an agent an answer no more often than a person gave it for that very call."""
    opened = {each.ask_id: each for _, each in world.ledger if isinstance(each, r.AskOpened)}
    said = Counter(
        (
            opened[each.ask_id].fingerprint,
            Answer(allow=each.allow, choices=each.choices, words=each.message or ""),
        )
        for _, each in world.ledger
        if isinstance(each, r.AskAnswered) and each.via == "command" and each.ask_id in opened
    )
    told = Counter(
        (each.request.fingerprint, each.answer)
        for each in world.asked.values()
        if each.by is SettledBy.VNXD and each.answer != REFUSAL
    )
    yield from (f"{call} was given {answer} more often than a person gave it" for call, answer in told - said)
    asked = Counter(each.request_id for each in opened.values())
    yield from (f"the request {name} became {count} asks" for name, count in asked.items() if count > 1)
    answered = Counter(
        each.ask_id for _, each in world.ledger if isinstance(each, r.AskAnswered) and each.via != "terminal"
    )
    yield from (f"{name} was answered {count} times" for name, count in answered.items() if count > 1)
    refused = Counter(each.call_id for _, each in world.ledger if isinstance(each, r.CallRefused))
    yield from (
        f"the refusal {name} was recorded {count} times" for name, count in refused.items() if count > 1
    )


def no_worker_waits_past_park_after(world):
    """The daemon may be away when the time is up. Then it must act as it comes back.

    A new daemon has only the ledger's timestamps, so it cannot count what the clock has lost meanwhile.
    """
    limit, waiting, started_at = world.policy.park_after_seconds, {}, 0.0
    for at, each in world.ledger if limit else ():
        match each:
            case r.DaemonStarted():
                started_at = at
            case r.AskOpened() if each.dispatch_id and not world.policy.of(each.terminal).is_personal:
                waiting[each.ask_id] = at
            case r.AskAnswered() | r.AskParked() | r.AskClosed() if each.ask_id in waiting:
                since = waiting.pop(each.ask_id)
                lost = sum(seconds for when, seconds in world.set_back if since <= when <= started_at)
                known_since = min(since + lost, max(since, started_at))
                if at > max(known_since + limit, started_at) + SLACK_SECONDS:
                    yield f"{each.ask_id} kept its worker waiting for {at - since:.0f} s"
    yield from (f"{name} keeps its worker waiting still" for name in waiting)
