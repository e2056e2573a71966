"""The text of a dispatch's additions, for a prompt and for a hook.

It follows whatever a prompt's own template gives, so that a user's copy of one cannot leave it out.
"""

from collections.abc import Iterable

from vnxd.agents.base import Agent, LaunchSpec
from vnxd.core.effects import WordsOffer
from vnxd.core.model.words import Words, closing_line
from vnxd.host import files, text
from vnxd.host.paths import Home
from vnxd.prompts.library import Library

MAX_PASTED_CHARACTERS = 90_000
HOOK_UNITS = 8800
"""Claude Code cuts what a hook adds at 10,000 UTF-16 units. The rest is left to vnxd's own notes."""


def render(words: Iterable[Words], library: Library) -> str:
    """Give each addition whole, with who said it and the question that it answers."""
    return "\n\n".join(
        f"{text.visible(library.render('addition.md', words=each))}\n{closing_line(each.id)}"
        for each in words
    )


def for_prompt(
    dispatch_id: str, words: tuple[Words, ...], agent: Agent, spec: LaunchSpec, library: Library
) -> str:
    """Return the additions as a prompt has them, and name a file where a paste cannot give them exactly."""
    whole = f"{library.render('additions.md')}\n\n{render(words, library)}"
    if len(whole) > MAX_PASTED_CHARACTERS:
        pointer = _by_file(dispatch_id, words, agent, spec.home, library, pasted=False)
        return "\n".join((pointer, *(closing_line(each.id) for each in words)))
    if "\t" in whole or agent.inert(spec, whole) != whole:
        return f"{whole}\n\n{_by_file(dispatch_id, words, agent, spec.home, library, pasted=True)}"
    return whole


def for_hook(offer: WordsOffer, agent: Agent, home: Home, library: Library) -> dict[str, str]:
    """Return, by a key for each, the first additions that fit into one hook's reply.

    One that is too long for any goes by file. It has no closing line, so a prompt still brings it later.
    """
    found: dict[str, str] = {}
    room = HOOK_UNITS
    for each in offer.words:
        given = render([each], library)
        if _units(given) > HOOK_UNITS:
            given = _by_file(offer.dispatch_id, (each,), agent, home, library, pasted=False)
        if (room := room - _units(given) - 2) < 0 and found:
            break
        found[f"words{each.id}{offer.round}"] = given
    return found


def _units(given: str) -> int:
    return len(given.encode("utf-16-le")) // 2


def _by_file(
    dispatch_id: str, words: tuple[Words, ...], agent: Agent, home: Home, library: Library, *, pasted: bool
) -> str:
    """Write the additions to a file, and return the sentence that names it."""
    path = home.dispatches / dispatch_id / f"additions-{words[0].id}-{words[-1].id}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write(path, render(words, library) + "\n", durable=False)
    return library.render("additions_file.md", path=path, pasted=pasted, confined=agent.hands_over_by_reply)
