"""What a new or retried dispatch is told of predecessors that are over."""

import shutil
from pathlib import Path

import pytest

from tests.support.ledgers import NOW, append, queued
from vnxd.core import receipts as r
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import Usage
from vnxd.ledger import store
from vnxd.ledger.archive import Archive

UNKNOWN = r.Predecessor(name="job", state="unknown")
ELSEWHERE = r.Predecessor(name="job", dispatch_id="job@beta", state="completed")


def ended(kind, name, **more):
    unjudged = {"reported": None, "verified": None, "score": None} | more
    return kind(dispatch_id=name, attempt=1, final=True, token_usage=Usage(), cost_usd=0.0, **unjudged)


def retry(archive, dispatch_id):
    [whole] = archive.plan_retry(dispatch_id)
    return archive.reopen(whole)


@pytest.fixture
def path(tmp_path):
    """A ledger in which `next` waited for `job`, and was cancelled after another host took `job` over."""
    append(
        path := tmp_path / "receipts.ndjson",
        queued("job", shared=True),
        queued("next", predecessors=(r.Predecessor(name="job", dispatch_id="job", state="open"),)),
        ended(r.DispatchSuperseded, "job"),
        ended(r.DispatchCancelled, "next"),
    )
    return path


def test_a_retry_and_a_new_dispatch_wait_for_the_host_that_took_their_predecessor_over(path):
    archive = Archive(path, append(path))
    receipts = (*retry(archive, "next"), *archive.bind([queued("new", predecessors=(UNKNOWN,))], ()))
    assert [each.predecessors for each in receipts] == [(UNKNOWN,), (UNKNOWN,)]
    append(path, *receipts)

    fleet = append(path, r.PredecessorReported(dispatch_id="job", predecessor=ELSEWHERE))
    assert [each.after for each in fleet.dispatches.values()] == [[ELSEWHERE], [ELSEWHERE]]


def test_a_stored_retry_with_a_superseded_predecessor_opens_and_waits_for_the_other_host(tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("superseded-predecessor.ndjson"), tmp_path))
    stored = path.read_bytes()
    assert b'"state":"superseded"' in stored

    fleet = append(path, r.PredecessorReported(dispatch_id="job", predecessor=ELSEWHERE))
    assert (fleet.dispatches["next"].after, store.verify(path).damage) == ([ELSEWHERE], [])
    assert path.read_bytes().startswith(stored)


def test_a_retry_brings_back_the_dependents_that_failed_with_it_but_not_shared_ones(path):
    after = (r.Predecessor(name="next", dispatch_id="next", state="cancelled"),)
    for name in ("own", "shared"):
        failed = ended(r.DispatchFailed, name, predecessor_id="next")
        fleet = append(path, queued(name, predecessors=after, shared=name == "shared"), failed)
    assert [each.dispatch_id for each in retry(Archive(path, fleet), "next")] == ["next", "own"]


def test_a_retry_records_each_dispatch_after_its_predecessors_so_a_crash_strands_none(path):
    def after(*names):
        return tuple(r.Predecessor(name=each, dispatch_id=each, state="open") for each in names)

    append(path, queued("middle", predecessors=after("next")))
    append(path, queued("last", predecessors=after("next", "middle")))
    append(path, queued("side", predecessors=after("next", "last")))
    fleet = append(
        path, *(ended(r.DispatchFailed, name, predecessor_id="next") for name in ("last", "side", "middle"))
    )
    retried = [each.dispatch_id for each in retry(Archive(path, fleet), "next")]
    assert retried == ["next", "middle", "last", "side"]


def test_a_later_part_of_a_retry_goes_by_what_has_happened_since_the_plan(path):
    after = (r.Predecessor(name="next", dispatch_id="next", state="cancelled"),)
    for name in ("one", "two"):
        failed = ended(r.DispatchFailed, name, predecessor_id="next")
        fleet = append(path, queued(name, predecessors=after), failed)
    [plan] = Archive(path, fleet).plan_retry("next")
    fleet = append(path, *Archive(path, fleet).reopen({"next": plan.pop("next")}))
    fleet = append(path, *retry(Archive(path, fleet), "one"), ended(r.DispatchCancelled, "next"))

    [two] = Archive(path, fleet).reopen(plan)

    assert (two.dispatch_id, [each.state for each in two.predecessors]) == ("two", ["cancelled"])


def test_a_retry_brings_back_two_that_wait_for_each_other(path):
    append(path, queued("a", predecessors=(r.Predecessor(name="b", state="unknown"),)))
    append(path, ended(r.DispatchCancelled, "a"))
    append(path, queued("b", predecessors=(r.Predecessor(name="a", dispatch_id="a", state="cancelled"),)))
    fleet = append(path, ended(r.DispatchFailed, "b", predecessor_id="a"))
    assert [each.dispatch_id for each in retry(Archive(path, fleet), "a")] == ["a", "b"]


def test_a_dispatch_whose_first_receipt_is_lost_is_not_retried(path):
    path.write_bytes(path.read_bytes().replace(b'queued","dispatch_id":"next"', b"junk"))
    with pytest.raises(VnxdError, match="cannot retry next: the ledger's record of it is damaged"):
        Archive(path, store.replay(path, NOW)[0]).plan_retry("next")
