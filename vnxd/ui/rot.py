"""The rot and loss reports as a document, which the terminal, Markdown and the web page each lay out."""

from collections.abc import Iterator

from vnxd.host.text import one_line
from vnxd.insight import facts, waste
from vnxd.insight.loss import Dropped, Loss, LossReport
from vnxd.insight.rot import RotReport
from vnxd.ui import figures
from vnxd.ui.document import Block, Heading, Items, Note, Share, Table

_LISTED = 8


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def rot(report: RotReport) -> Iterator[Block]:
    yield Heading(
        f"{report.rot_pct:g}% of this conversation is dead weight{', by the strict measure' * report.strict}"
    )
    yield Share(report.rot_pct)
    yield Table(
        ("", "Tokens", "Share", ""),
        [
            ("Live", f"{report.live_tokens:,}", f"{report.live_pct:.1f}%", _unlogged(report)),
            ("Rot", f"{report.rot_tokens:,}", f"{report.rot_pct:.1f}%", ""),
            ("Total", f"{report.total_tokens:,}", "100.0%", f"in {report.entries:,} entries"),
            *_overhead(report),
        ],
        numeric=(1, 2),
    )
    yield Table(
        ("Category (a heuristic)", "Count", "Tokens", "Share", ""),
        [
            (key, f"{each.count:,}", f"{each.tokens:,}", f"{each.pct:.1f}%", meaning)
            for key, meaning in (waste.STRICT_MEANINGS if report.strict else waste.MEANINGS).items()
            for each in [report.categories[key]]
        ],
        numeric=(1, 2, 3),
    )
    if report.top_offenders:
        rows = [
            (each.category, f"{each.count:,}", f"{each.tokens:,}", one_line(each.subject, 120))
            for each in report.top_offenders
        ]
        yield Table(("Top offenders", "Count", "Tokens", ""), list(rows), numeric=(1, 2))
    yield Items(list(_forecast(report)))
    yield from _notes(report)


def _unlogged(report: RotReport) -> str:
    much = report.unlogged_tokens > report.total_tokens / 20
    return f"{report.unlogged_tokens:,} of them are not in the log" if much else ""


def _overhead(report: RotReport) -> list[tuple[str, ...]]:
    if report.overhead_tokens is None:
        return []
    return [("Overhead", f"{report.overhead_tokens:,}", "", "system prompt and tools, besides")]


def _forecast(report: RotReport) -> Iterator[str]:
    if report.context_tokens is None:
        yield "The log has no usage for this context, so the tokens are rough and there is no forecast."
        return
    window = f" of {report.context_window:,}" if report.context_window else ""
    rate = f", likely to grow by {report.tokens_per_turn:,} a turn" if report.tokens_per_turn else ""
    yield f"Context: {report.context_tokens:,}{window} tokens{rate}."
    if not report.context_window:
        yield "The model's window is unknown; name it with --model or --window for a forecast."
    for name, tokens, turns, likely in (
        ("Rotation", report.rotate_at_tokens, report.turns_until_rotation, report.turns_until_rotation_range),
        (
            "Compaction",
            report.compacts_at_tokens,
            report.turns_until_compaction,
            report.turns_until_compaction_range,
        ),
    ):
        if tokens:
            yield f"{name} at {figures.tokens(tokens)}: {_when(turns, likely)}."


def _when(turns: int | None, likely: tuple[int, int] | None) -> str:
    if turns is None or likely is None:
        return "no rate to go by"
    return f"in about {_count(turns, 'turn')} (likely {likely[0]:,} to {likely[1]:,})" if turns else "due"


def _notes(report: RotReport) -> Iterator[Block]:
    if report.compactions:
        yield Note(
            f"Only what is left after {_count(report.compactions, 'compaction')} counts; "
            "--compactions shows what was dropped."
        )
    if report.stretches > 1:
        yield Note(f"The log is far longer than any window, and was judged in {report.stretches} stretches.")
    yield from _unreadable(report)


def _unreadable(report: RotReport | LossReport) -> Iterator[Block]:
    if count := report.unreadable_lines:
        first = ", ".join(map(str, report.first_unreadable_lines)) + ", …" * (count > 10)
        noun = "message" if report.format == "neutral" else "line"
        yield Note(f"Left out, being cut or odd: {_count(count, noun)} ({first}).", warning=True)


def losses(report: LossReport) -> Iterator[Block]:
    if not report.losses:
        yield Heading("This session has not been compacted")
    for number, loss in enumerate(report.losses, 1):
        yield from _loss(loss, "The handover" if loss.trigger == "handover" else f"Compaction {number}")
    if report.losses:
        yield Note("This is a heuristic: something counts as kept if its name, or most of its words, are.")
    yield from _unreadable(report)


def _loss(loss: Loss, title: str) -> Iterator[Block]:
    kinds: dict[str, Dropped] = {kind: getattr(loss, kind) for kind in facts.KINDS}
    before, dropped = (
        sum(each.before for each in kinds.values()),
        sum(each.dropped for each in kinds.values()),
    )
    trigger = f" ({loss.trigger})" if loss.trigger in ("auto", "manual") else ""
    yield Heading(f"{title}{trigger} dropped {dropped:,} of {_count(before, 'fact')}")
    if not loss.summary_tokens:
        yield Note("The log has no readable summary, so the real loss may be smaller.", warning=True)
    elif loss.tokens_before:
        yield Note(f"It put about {loss.summary_tokens:,} tokens in the place of {loss.tokens_before:,}.")
    rows: list[tuple[str, ...]] = []
    for kind, its in kinds.items():
        items = [one_line(each, 120) for each in its.items[:_LISTED]] or [""]
        items += [f"and {its.dropped - _LISTED:,} more"] * (its.dropped > _LISTED)
        rows += [(kind.capitalize(), f"{its.before:,}", f"{its.dropped:,}", items[0])]
        rows += [("", "", "", each) for each in items[1:]]
    yield Table(("", "Before", "Dropped", ""), rows, numeric=(1, 2))
