"""A cooldown gives way before an idle session's prompt cache expires."""

import pytest
from msgspec.structs import replace


def cooling_fleet(fleet, tokens, cache_seconds, **rotation):
    """T1 has just rotated, and T2 goes idle with this context."""
    world = fleet(2, rotation=rotation)
    world.fill("T1", 135_000)
    world.wait("rotation_completed")
    cooled_at = world.now + 600
    world.fill("T2", tokens)
    agent, expires_at = world.agents["T2"], cache_seconds and world.now + cache_seconds
    reading = agent.reading
    agent.reading = lambda *activity: replace(reading(*activity), cache_expires_at_utc=expires_at)
    agent.changed()
    return world, expires_at, cooled_at


@pytest.mark.parametrize(("tokens", "cause"), [(105_000, "idle"), (135_000, "context")])
def test_the_handover_is_asked_for_a_minute_before(fleet, tokens, cause):
    world, expires_at, _ = cooling_fleet(fleet, tokens, 300)
    asked = world.wait("handover_requested", terminal="T2")
    assert (asked.reason, world.time_of(asked)) == (cause, pytest.approx(expires_at - 60, abs=0.1))
    assert world.wait("rotation_started", terminal="T2").cooldown_override == "cache_expiring"


@pytest.mark.parametrize(
    ("cache_seconds", "strict"),
    [(None, False), (3600, False), (620, False), (-1, False), (300, True)],
    ids=["unknown", "an hour", "just outlasts it", "expired", "strict"],
)
def test_otherwise_the_cooldown_holds(fleet, cache_seconds, strict):
    world, _, cooled_at = cooling_fleet(fleet, 135_000, cache_seconds, strict_cooldown=strict)
    assert world.time_of(world.wait("handover_requested", terminal="T2")) == pytest.approx(cooled_at, abs=0.1)
    assert world.wait("rotation_started", terminal="T2").cooldown_override is None


def test_a_session_under_the_floor_is_left_to_go_cold(fleet):
    world, _, _ = cooling_fleet(fleet, 90_000, 300)
    world.run(3600)
    assert not world.receipts("handover_requested", terminal="T2")
