"""Numbers, written short."""

from typing import Any


def tokens(count: int) -> str:
    if count >= 999_500:
        return f"{count / 1e6:.1f}".removesuffix(".0") + "M"
    return f"{count / 1e3:.0f}k" if count >= 1000 else str(count)


def dollars(usd: float | None, unpriced: bool = False) -> str:
    """Format what some tokens cost. A CLI that has no figure yet says 0."""
    if not usd:
        return "$?"
    if usd < 0.005:
        return ">$0.00" if unpriced else "<$0.01"
    return "≥" * unpriced + f"${usd:,.2f}"


def spend(usage: dict[str, Any] | None, cost_usd: float | None, unpriced: bool = False) -> str:
    total = sum(count for count in (usage or {}).values() if isinstance(count, int))
    if not total:
        return ""
    return tokens(total) + (f" {dollars(cost_usd, unpriced)}" if cost_usd or unpriced else "")
