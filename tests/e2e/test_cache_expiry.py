"""The prompt cache's lifetime, as the real Claude Code logs it."""

from datetime import datetime

import pytest


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_cooldown_gives_way_before_the_five_minute_cache_expires(claude):
    claude.start(1)
    claude.finish("first", "sim: steps=1 tokens=115000")
    claude.receipt("rotation_completed")
    done = claude.finish("second", "sim: steps=1 tokens=90000")

    claude.until(lambda: claude.receipts("handover_requested")[1:], seconds=300)

    asked = claude.receipt("handover_requested", 2)
    idle = datetime.fromisoformat(asked["timestamp"]) - datetime.fromisoformat(done["timestamp"])
    assert 220 < idle.total_seconds() < 260
    assert claude.receipt("rotation_started", 2)["cooldown_override"] == "cache_expiring"
