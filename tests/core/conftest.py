import pytest

from tests.support.scenario import Scenario
from vnxd.core import fold
from vnxd.core.lifecycle import DISPATCH, ENDED, PROCESS, ROTATION, Phase
from vnxd.core.model.fleet import Fleet


@pytest.fixture
def fleet():
    """Start a virtual fleet. Its state must stay the fold of its ledger, and keep to the tables."""
    made = []

    def make(workers=1, **tables):
        made.append(Scenario(workers, **tables))
        return made[-1]

    yield make
    for scenario in made:
        assert scenario.state is None or scenario.replay() == scenario.state.fleet
        assert list(changes_outside_the_tables(scenario.ledger)) == []


def changes_outside_the_tables(ledger):
    """Yield each change of a state that is no edge of its lifecycle, with the receipt that made it."""

    def states():
        terminals = fleet.terminals.items()
        return (
            {(PROCESS, name): each.process for name, each in terminals}
            | {
                (ROTATION, name): each.rotation.phase if each.rotation else Phase.NONE
                for name, each in terminals
            }
            | {(DISPATCH, name): each.state for name, each in fleet.dispatches.items() if name == subject}
        )

    fleet = Fleet()
    for at, receipt in ledger:
        subject = receipt.dispatch_id
        before = states()
        fold.apply(fleet, receipt, at)
        after = states()
        for (table, name), old in before.items():
            edge, new = table.edge(receipt), after.get((table, name))
            if new != old and not (
                edge and old in edge.sources and (edge.target == new or edge.target in ENDED)
            ):
                yield table.name, old, new, receipt
