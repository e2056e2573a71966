"""When a host may take another's dispatch."""

import msgspec

from vnxd.cluster.link import Stored
from vnxd.cluster.records import Beat
from vnxd.cluster.replica import Table


def hearing_of_beta():
    table = Table(lease=60)
    beat = Beat(home="", lease=100, terminals=[], unfit=frozenset())
    table.take(Stored("host.beta", msgspec.json.encode(beat), 1, at=1000))
    return table


def lapses_at(table, times):
    for at in times:
        table.tick(at)
        if table.lapsed("beta"):
            return at
    return None


def test_a_claim_lapses_after_its_holders_own_lease():
    assert lapses_at(hearing_of_beta(), range(1000, 2000, 5)) == 1105


def test_an_outage_or_this_hosts_own_freeze_is_not_taken_for_the_holders_silence():
    assert lapses_at(hearing_of_beta(), [1000, *range(5000, 6000, 5)]) == 5105
