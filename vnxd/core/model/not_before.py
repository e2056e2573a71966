"""What a dispatch's `not_before` means at a given time."""

from datetime import datetime

from vnxd.core.reasons import Wait, WaitCode


def earliest_utc(not_before: str | None) -> float:
    return datetime.fromisoformat(not_before).timestamp() if not_before else float("-inf")


def wait(not_before: str | None, now_utc: float) -> Wait | None:
    """Say what a dispatch waits for if its time has not come."""
    if not not_before or earliest_utc(not_before) <= now_utc:
        return None
    moment = datetime.fromisoformat(not_before)
    return Wait(WaitCode.NOT_BEFORE, f"it does not start before {moment:%Y-%m-%d %H:%M:%S %z}")
