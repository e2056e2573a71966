"""No line is written that cannot be read back."""

import contextlib
import json
import math
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.ledgers import NOW, append, queued
from vnxd.core import receipts as r
from vnxd.core.errors import VnxdError
from vnxd.core.model.values import Usage
from vnxd.ledger import limits, lines, reader, store
from vnxd.ledger.archive import Archive
from vnxd.ledger.store import Ledger


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), "core")


def check(**fields):
    return r.CheckPassed(check="c", kind="metric", output_path="", **{"duration_seconds": 1.0} | fields)


AWKWARD = {
    "a lone surrogate": (queued("a", title="caf\udce9"), "title", "caf\\udce9"),
    "one in a key": (queued("a", metadata={"\ud800": 1}), "metadata", {"\\ud800": 1}),
    "NaN": (check(value=math.nan), "value", None),
    "NaN beside a surrogate": (check(value=math.nan, detail="\ud800"), "value", None),
    "NaN where a number is required": (check(duration_seconds=math.nan), "duration_seconds", 0),
    "infinity where one is": (check(duration_seconds=math.inf), "duration_seconds", 1e300),
    "a huge integer": (check(exit_status=-(10**5000)), "exit_status", -int(1e300)),
    "one that no float holds": (check(value=10**400), "value", 1e300),
    "a long text": (check(detail="\x85" * 10**6), "detail", "\x85" * 2**16 + "…"),
    "many brackets": (check(detail="[" * 500), "detail", "[" * 500),
    "nesting at the limit": (queued("a", metadata={"a": nested(98)}), "metadata", {"a": nested(98)}),
}


@pytest.mark.parametrize(("receipt", "field", "expected"), AWKWARD.values(), ids=AWKWARD)
def test_a_value_that_a_line_cannot_hold_is_made_to_fit(tmp_path, receipt, field, expected):
    append(path := tmp_path / "ledger", receipt)
    [row] = reader.everything(path)
    assert (row.get(field), store.verify(path).damage) == (expected, [])


@pytest.mark.parametrize("depth", [99, 600, 100_000])
def test_deep_nesting_is_cut_at_the_limit(tmp_path, depth):
    append(path := tmp_path / "ledger", queued("a", metadata={"a": nested(depth)}))
    assert b'{"a":' + b"[" * 98 + '"…"'.encode() + b"]" * 98 + b"}" in path.read_bytes()
    assert list(append(path).dispatches) == ["a"]


def test_a_deep_line_that_is_stored_already_opens(tmp_path):
    line = lines.encode(queued("a", metadata={"a": nested(700)}), 1, NOW, "host", lines.GENESIS)
    (path := tmp_path / "ledger").write_bytes(line + b"\n")
    assert list(append(path).dispatches) == ["a"]


TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\ud800\udfff\x85"), max_size=5)
NUMBER = st.floats() | st.integers() | st.sampled_from([20, 400, 5000]).map(lambda power: 10**power)
JSON = st.recursive(TEXT | NUMBER, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=5)


@settings(max_examples=60)
@given(TEXT, NUMBER, JSON)
def test_any_text_and_number_gives_a_line_that_a_strict_parser_reads(text, number, data):
    plan = r.ForkPlan(metric=text, goal="max", budget=number, unit="tokens", at=(number,))
    receipt = queued("a", title=text, timeout_seconds=number, fork=plan, metadata={text: data})
    line, decoded = lines.encode_readable(receipt, 1, NOW, "host", lines.GENESIS)
    assert json.loads(line.decode(), parse_constant=pytest.fail)["seq"] == 1
    assert lines.receipt(line, "dispatch_queued") == decoded
    assert len(line) <= limits.MAX_LINE_BYTES


@pytest.mark.parametrize(
    "wrong",
    [
        queued("b", predecessors=(r.Predecessor(name="a", state="superseded"),)),
        replace(queued("b"), priority="P9"),
        replace(queued("b"), title=None),
        queued("b", metadata={"a": object()}),
        queued("b", checks=("x",) * 200_000),
    ],
    ids=["a nested literal", "a literal", "a missing text", "no JSON", "too many items"],
)
def test_a_receipt_that_breaks_the_schema_is_refused_with_its_batch_and_all_after_it(tmp_path, wrong):
    append(path := tmp_path / "ledger", queued("a"))
    stored, ledger = path.read_bytes(), Ledger(path, NOW)
    for batch in ([r.UsageRecorded(token_usage=Usage(), cost_usd=0), wrong], [queued("c")]):
        ledger.fleet.seq += len(batch)
        with pytest.raises(lines.Unwritable, match="dispatch_queued could not be read back"):
            ledger.stage(batch, NOW)
    ledger.flush()
    ledger.snapshot()
    ledger.close()
    assert (path.read_bytes(), list(append(path).dispatches)) == (stored, ["a"])


def test_a_dispatch_that_breaks_the_schema_is_refused_before_it_is_queued(tmp_path):
    append(path := tmp_path / "ledger", queued("a"))
    with (
        contextlib.closing(Ledger(path, NOW)) as ledger,
        pytest.raises(VnxdError, match="cannot queue b: its dispatch_queued could not be read back"),
    ):
        Archive(path, ledger.fleet).bind([queued("b", lane="slow")], ())
