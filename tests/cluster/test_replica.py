"""When a host may take another's dispatch, and which it takes first."""

import msgspec

from vnxd.cluster.link import Stored
from vnxd.cluster.records import Entry, Heartbeat, entry_key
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


def test_a_shared_predecessor_inherits_the_priority_of_what_waits_for_it():
    replica = QueueReplica(lease=60)
    queue = [("a", "P1", ()), ("b", "P3", ()), ("c", "P2", ("b",)), ("d", "P0", ("c",)), ("e", "P2", ())]
    for at, (name, priority, after) in enumerate(queue, start=1):
        plain = {"v": 1, "claim": "1", "origin": "alpha", "title": "", "fields": {}}
        entry = Entry(**plain, id=name, added_at=at, priority=priority, after=after)
        replica.take(Stored(entry_key(name), msgspec.json.encode(entry), at, at=at))
    assert [each.id for each in replica.in_order()] == ["b", "c", "d", "a", "e"]
