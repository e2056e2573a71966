import runpy
import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import msgspec
import pytest

from tests.support.project import REPOSITORY
from vnxd.billing import price_list, prices
from vnxd.billing.request import Request

DATED = ["claude-opus-4-5-20251101", "claude-sonnet-4-20250514", "claude-3-5-haiku-20241022", "GPT-4o"]


def test_the_shipped_prices_are_the_librarys():
    made = runpy.run_path(str(REPOSITORY / "scripts/prices.py"))["extract"]()
    assert price_list.EXTRACT.read_text() == made + "\n", "run `make prices`"


@pytest.mark.parametrize(
    ("month", "sent"), [(1, 500), (1, 300_000), (12, 91_000), (12, 91_001), (12, 300_000)]
)
def test_a_request_costs_what_the_library_says(month, sent):
    when = datetime(2026, month, 20, 12, tzinfo=UTC)
    cached = {"cache_read_tokens": 4000, "cache_write_tokens": 5000, "cache_write_1h_tokens": 3000}
    usage = genai_prices.Usage(input_tokens=sent + 9000, output_tokens=70, **cached)
    for model in [*price_list.known().models, *DATED]:
        try:
            theirs = pytest.approx(
                float(genai_prices.calc_price(usage, model, genai_request_timestamp=when).total_price)
            )
        except LookupError:
            theirs = None
        assert prices.cost(Request(when.timestamp(), "", model, sent, 70, 4000, 2000, 3000)) == theirs, model


def test_answers_from_another_version_of_the_library_are_not_used(tmp_path, monkeypatch):
    stale = msgspec.json.encode({"table": 1, "models": {"gpt-5.5": []}})
    (tmp_path / "stale.json").write_bytes(stale)
    monkeypatch.setattr(price_list, "EXTRACT", tmp_path / "stale.json")
    monkeypatch.setattr(price_list, "known", price_list.known.__wrapped__)
    assert price_list.periods("gpt-5.5") == price_list.ask_library("gpt-5.5") != []


def test_summing_a_usual_log_loads_nothing_slow(tmp_path):
    log = tmp_path / "a.jsonl"
    log.write_text(
        '{"type":"assistant","message":{"model":"claude-opus-4-6","usage":{"input_tokens":1000000}}}'
    )
    command = [sys.executable, "-X", "importtime", "-m", "vnxd", "usage", log]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "$10.00" in done.stdout
    assert loaded.isdisjoint({"genai_prices", "pydantic", "platformdirs", "rich", "vnxd.agents"})
