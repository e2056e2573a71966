"""`vnxd tune` for a person."""

from collections.abc import Iterator

from vnxd.host.text import one_line
from vnxd.insight.report.measures import FEW
from vnxd.insight.tuning import Estimate, Tuning
from vnxd.ui.document import Block, Heading, Items, Note, Table
from vnxd.ui.figures import dollars, tokens
from vnxd.ui.report.words import count

_HEADINGS = ("Rotating at", "Cost", "Of paid", "n", "In those", "Rotations", "Mean context")


def blocks(found: Tuning) -> Iterator[Block]:
    sessions, requests = count(found.sessions, "session"), count(found.requests, "request")
    yield Heading(f"{sessions} with {requests} cost {dollars(found.paid_usd)}")
    yield Note(f"Replayed as they ran: {dollars(found.replayed_usd)}.")
    yield from (Note(each, warning=True) for each in _gaps(found))
    yield Table(_HEADINGS, [_row(each) for each in found.thresholds], numeric=tuple(range(len(_HEADINGS))))
    yield Note(f"n: the sessions that it concerns. † Under {FEW}: too few to rely on.")
    yield Heading("Assumed")
    yield Items(_assumptions(found))
    yield Heading("Quality")
    yield Items(
        [f"{one_line(each.type, 80)} (n={each.samples}): {each.detail}" for each in found.quality]
        or ['Unknown. It takes dispatches with a `type`, and a check with score = "output".']
    )


def _row(it: Estimate) -> tuple[str, ...]:
    return (
        tokens(it.threshold_tokens),
        dollars(it.cost_usd),
        f"{it.ratio:.2f}",
        "†" * (0 < it.n < FEW) + f"{it.n:,}",
        "-" if it.ratio_where_rotated is None else f"{it.ratio_where_rotated:.2f}",
        f"{it.rotations:,}",
        tokens(it.mean_context_tokens),
    )


def _gaps(found: Tuning) -> Iterator[str]:
    if found.unpriced_sessions:
        models = one_line(", ".join(found.unpriced_models), 200)
        sessions = count(found.unpriced_sessions, "session")
        yield f"Not replayed: {sessions} with no price. Add {models} to [prices]."
    if found.empty_logs:
        yield f"Left out: {count(found.empty_logs, 'log')} with no request of its own."
    if found.sessions_from_receipts:
        gone = count(found.sessions_from_receipts, "session has", "sessions have")
        yield f"{gone} no log any more, so the requests are estimated from the receipts."


def _assumptions(found: Tuning) -> list[str]:
    assumed = found.assumptions
    return [
        "The work, its quality, its subagents and its cache misses stay as they were.",
        "A session is rotated as soon as it reaches the threshold.",
        f"It writes a handover of {tokens(assumed.handover_tokens)} tokens, in one request.",
        f"Its successor starts uncached, at a fresh session's size plus {tokens(assumed.bootstrap_tokens)}.",
        f"It reads {tokens(assumed.reread_tokens)} tokens again (--reread).",
        "Prices are the API's, or yours from [prices], also on a subscription.",
    ]
