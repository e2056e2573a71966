"""A person who keeps adding to the dispatches in a seeded run, and the promises about what they say."""

import random
from collections import Counter
from functools import partial

from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.model.actor import PERSON
from vnxd.core.model.readings import Activity

REMARKS = 16


def plan(world, seed, seconds):
    rng = random.Random(f"words {seed}")
    for number in range(REMARKS):
        world.later(rng.uniform(0, seconds), partial(_say, world, rng, f"Remark {number}."))


def _say(world, rng, text):
    """Type at a working agent, or tell a dispatch: mostly one on a terminal, where the timing matters."""
    dispatches = list(world.state.fleet.dispatches.values()) if world.state else []
    placed = [each for each in dispatches if each.terminal]
    busy = [each for each in world.agents.values() if each.activity is Activity.BUSY]
    if busy and rng.random() < 0.2:
        rng.choice(busy).type(text)
    elif dispatches:
        dispatch = rng.choice(placed if placed and rng.random() < 0.7 else dispatches)
        verb = "release" if dispatch.held and rng.random() < 0.5 else "tell"
        world.submit(inputs.Command(verb, dispatch.id, text, PERSON))


def _said(world):
    """Yield the `seq`, the dispatch and the text of everything that was said, answers included."""
    for seq, (_, receipt) in enumerate(world.ledger, 1):
        kept = isinstance(receipt, r.AskAnswered) and receipt.question
        if (kept or isinstance(receipt, r.InstructionAdded | r.DispatchReleased)) and receipt.detail:
            yield seq, receipt.dispatch_id, receipt.detail


def _remarks(texts):
    """Keep this person's texts, of which no two are the same."""
    return [each for each in texts if each.startswith("Remark")]


def every_session_gets_all_that_was_said(world):
    said = list(_said(world))
    for prompt in (each for each in world.prompts if each.purpose == "dispatch"):
        own = (prompt.dispatch_id, prompt.notice and prompt.notice.fork_id)
        due = [text for seq, name, text in said if name in own and seq <= prompt.ref]
        given = iter(each.text for each in prompt.words)
        if not all(text in given for text in due):  # Each search goes on from the last, so order counts.
            yield f"prompt {prompt.ref} of {prompt.dispatch_id} has {prompt.words}, and not {due}"


def nothing_is_said_twice(world):
    recorded = Counter(_remarks(text for _, _, text in _said(world)))
    yield from (f"{text} was recorded {count} times" for text, count in recorded.items() if count > 1)
    for (session, _), texts in world.heard.items():
        if len(set(remarks := _remarks(texts))) < len(remarks):
            yield f"{session} was given {remarks}"


def nothing_completes_unheard(world):
    """A person who accepts the work as done waives what was said until then."""
    said, last_session, waived = list(_said(world)), {}, {}
    for seq, (_, receipt) in enumerate(world.ledger, 1):
        name = receipt.dispatch_id
        if isinstance(receipt, r.DispatchStarted | r.DispatchContinued):
            last_session[name], waived[name] = receipt.session_id, 0
        elif isinstance(receipt, r.DispatchReleased) and receipt.done:
            waived[name] = seq
        elif isinstance(receipt, r.DispatchCompleted) and receipt.reported == "done":
            due = _remarks(text for at, to, text in said if to == name and waived.get(name, 0) < at < seq)
            if unheard := set(due) - set(world.heard.get((last_session.get(name), name), ())):
                yield f"{name} completed without having heard {unheard}"


PROMISES = (every_session_gets_all_that_was_said, nothing_is_said_twice, nothing_completes_unheard)
