"""Subscriptions and their usage limits, on the real CLIs with a made-up login."""

from tests.support.api.quota import FIVE_HOUR
from tests.support.clis import subscribe


def test_a_subscriber_is_limited_until_the_reset(claude):
    quota = subscribe(claude)
    claude.start(1)
    assert claude.finish("first", "sim: steps=1")["reported"] == "done"

    quota.exhaust(FIVE_HOUR, resets_in=3600)
    claude.drop("job", "sim: steps=1")

    limited = claude.receipt("terminal_limited")
    assert limited["reason"] == "usage_limit"
    assert 3500 < limited["retry_in_seconds"] < 3700
