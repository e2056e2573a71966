import genai_prices
import pytest

from vnxd.agents.transcripts.costs import CostTally
from vnxd.billing.request import Request
from vnxd.core.model.values import Price, Usage

NOW = 1_798_200_000
MODEL = "gemini-3.1-pro-preview"


def listed(usage):
    counts = {"input_tokens": usage.total - usage.output, "output_tokens": usage.output}
    return genai_prices.calc_price(
        genai_prices.Usage(**counts, cache_read_tokens=usage.cache_read), MODEL
    ).total_price


def test_each_request_is_priced_in_its_own_tier():
    requests = [Usage(907, 41, size - 907) for size in (150_000, 150_001, 199_999, 200_000, 200_001, 300_000)]
    costs = CostTally()
    for number, usage in enumerate(requests):
        costs.add(Request(NOW, str(number), MODEL, 1, 1))  # As a CLI first writes it.
        costs.add(Request(NOW, str(number), MODEL, usage.input, usage.output, usage.cache_read))
    assert listed(requests[4]) > 1.5 * float(listed(requests[3]))
    assert costs.cost_usd == pytest.approx(float(sum(map(listed, requests))), abs=1e-6)
    assert costs.usage == sum(requests, Usage())


def test_the_users_price_comes_first_and_an_unknown_one_is_never_zero():
    costs = CostTally({"gemini": Price(9, 9, 9, 9, 9), "gemini-3": Price(1, 10, 0.5, 2, 4)})
    assert costs.cost_usd is None
    costs.add(Request(NOW, "1", MODEL, *[10**6] * 5))
    assert costs.cost_usd == 17.5
    costs.add(Request(NOW, "2", "mystery", 1))
    assert costs.cost_usd is None
