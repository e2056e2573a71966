"""A dispatch's summary agrees with the daemon's own state, after every receipt of a run full of faults."""

import pytest

from tests.sim import seeds
from vnxd.core import fold
from vnxd.core import receipts as r
from vnxd.core.asks.inbox import open_asks
from vnxd.core.model.fleet import Fleet
from vnxd.ledger.summary import Section, Summary, owner_of


@pytest.mark.parametrize("seed", [1, 2, pytest.param(4, marks=pytest.mark.slow)])
def test_it_has_the_daemons_state_and_needs_you_while_an_ask_is_open(seed):
    with seeds.build(seed) as world:
        assert seeds.finish(world) == []
    fleet, summaries, needed = Fleet(), {}, set()
    for number, (at, receipt) in enumerate(world.ledger):
        fold.apply(fleet, receipt, at)
        if name := receipt.dispatch_id:
            owner = owner_of(receipt) if isinstance(receipt, r.DispatchSpec) else None
            (summary := summaries.setdefault(name, Summary(name, owner=owner))).take(receipt, number, at)
            if summary.owner in summaries:
                summaries[summary.owner].take_from_child(summary, receipt)
        if world.ledger[number + 1 : number + 2] and world.ledger[number + 1][0] == at:
            continue  # The step has more receipts.
        asking = {each.dispatch_id for each in open_asks(fleet, at) if each.dispatch_id}
        asking |= {summaries[each].owner for each in asking} & summaries.keys()
        assert {name for name, it in summaries.items() if it.section is Section.NEEDS_YOU} == asking, number
        assert all(summaries[name].state == each.state for name, each in fleet.dispatches.items())
        needed |= asking
    assert needed
