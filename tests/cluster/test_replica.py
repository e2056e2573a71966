"""When a host may take another's dispatch."""

import msgspec

from vnxd.cluster.link import Stored
from vnxd.cluster.records import Heartbeat
from vnxd.cluster.replica import QueueReplica


def hearing_of_beta():
    replica = QueueReplica(lease=60)
    heartbeat = Heartbeat(home="", lease=100, terminals=[], unfit=frozenset())
    replica.take(Stored("host.beta", msgspec.json.encode(heartbeat), 1, at=1000))
    return replica


def lapses_at(replica, times):
    for at in times:
        replica.tick(at)
        if replica.lapsed("beta"):
            return at
    return None


def test_a_claim_lapses_after_its_holders_own_lease():
    assert lapses_at(hearing_of_beta(), range(1000, 2000, 5)) == 1105


def test_an_outage_or_this_hosts_own_freeze_is_not_taken_for_the_holders_silence():
    assert lapses_at(hearing_of_beta(), [1000, *range(5000, 6000, 5)]) == 5105
