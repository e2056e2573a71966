"""The asks of a seeded run, and a person who answers them at any moment: also late, and twice."""

from functools import partial

from tests.support.virtual_asks import KINDS
from vnxd.core import inputs
from vnxd.core import receipts as r
from vnxd.core.asks.inbox import open_asks
from vnxd.core.model.actor import PERSON

ANSWERS = (
    ("yes", None),
    ("yes", None),
    ("yes", "be careful"),
    ("no", "not that"),
    ("2", None),
    (None, "neither"),
)


def add(world, rng, dispatches):
    world.later(0, partial(_plant, world, rng, {f"d{number}" for number in range(dispatches)}))
    world.later(30, partial(_answer, world, rng))


def _plant(world, rng, unplanted):
    """Give each dispatch its asks soon after it is added."""
    for name in sorted(unplanted & world.work.keys()):
        unplanted.remove(name)
        work = world.work[name]
        while rng.random() < 0.3:
            work.asks.setdefault(rng.randint(1, work.steps), []).append(rng.choice(KINDS))
    if unplanted:
        world.later(10, partial(_plant, world, rng, unplanted))


def _answer(world, rng):
    if world.state:
        targets = [ask.ask_id for ask in open_asks(world.state.fleet, 0) if ask.kind != "held"]
        earlier = [each.ask_id for _, each in world.ledger[-200:] if isinstance(each, r.AskOpened)]
        for target in (*rng.sample(targets, min(2, len(targets))), *earlier[-1:]):
            world.submit(inputs.Answered(target, *rng.choice(ANSWERS), actor=PERSON))
    if (waiting := [each for each in world.agents.values() if each.asked]) and rng.random() < 0.2:
        world.later(
            rng.choice((0.01, 0.1)), partial(rng.choice(waiting).answer_at_terminal, rng.random() < 0.5)
        )
    world.later(rng.choice((20, 60, 250)), partial(_answer, world, rng))
