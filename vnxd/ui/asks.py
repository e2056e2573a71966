"""Asks as text with their whole content, for `vnxd asks`, `vnxd show` and the panel in `top`."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from vnxd.core.model.inbox import Ask, both_ends
from vnxd.core.notation import format_duration
from vnxd.host.text import visible

_DIFF_STYLES = {"+": "green", "-": "red"}


def render(asks: Sequence[Ask]) -> Text:
    if not asks:
        return Text("Nothing waits for you.")
    return Text("\n\n").join(Text("\n").join([heading(ask), *body(ask), *_answers(ask)]) for ask in asks)


def heading(ask: Ask) -> Text:
    place = " on ".join(filter(None, (ask.dispatch_id, None if ask.is_off_terminal else ask.terminal)))
    kind = f"permission for {ask.tool}" if ask.kind == "permission" else ask.kind
    facts = (kind, place, "parked" * ask.parked, f"for {format_duration(ask.waited_seconds)}")
    return Text.assemble(
        (ask.ask_id, "bold yellow"), "  ", (visible(" · ".join(filter(None, facts))), "bold")
    )


def body(ask: Ask) -> Iterator[Text]:
    """Yield the lines of its text, and then a question's options."""
    is_diff = ask.kind == "permission" and ask.text.startswith(("--- ", "*** Begin Patch"))
    for line in visible(ask.text).rstrip().split("\n"):
        yield Text(f"  {line}", _DIFF_STYLES.get(line[:1], "") if is_diff else "")
    yield from (Text(f"    {visible(option)}", "cyan") for option in ask.numbered_options)


def _answers(ask: Ask) -> Iterator[Text]:
    yield Text(f"  → {ask.command}", "dim")
    yield from (Text(f"      {word}: {meaning}", "dim") for word, meaning in ask.meanings.items())


def refusal(refused: dict[str, str]) -> Text:
    """Word a call that was refused, for `vnxd show`."""
    text = both_ends(refused["text"].rstrip(), 600).replace("\n", "\n  ")
    return Text.assemble((visible(f"{refused['tool']}, {refused['why']}:"), "yellow"), visible(f"\n  {text}"))
