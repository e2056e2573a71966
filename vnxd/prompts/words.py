"""The text of a dispatch's additions, for a prompt and for a hook.

It follows whatever a prompt's own template gives, so that a user's copy of one cannot leave it out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from vnxd.agents.base import Agent, LaunchSpec
from vnxd.core.model.hook_policy import WordsOffer
from vnxd.core.model.words import Words, closing_line
from vnxd.host import files, text
from vnxd.host.masking import Secrets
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


@dataclass(frozen=True)
class Additions:
    """Some of a dispatch's additions, as one agent is to be given them."""

    dispatch_id: str
    words: tuple[Words, ...]
    agent: Agent
    spec: LaunchSpec
    library: Library
    secrets: Secrets

    def for_prompt(self, *, must_paste: bool) -> str:
        """Return what a prompt says of them, which may be only that its hook brings them."""
        whole = self._render(self.words)
        if len(whole) > MAX_PASTED_CHARACTERS:
            return "\n".join((self._by_file(self.words, "long"), *map(closing_line, self._ids)))
        heading = self.library.render("additions.md")
        if not must_paste and self._go_beside_prompt(whole):
            return f"{heading}\n\n{self._by_file(self.words, 'beside')}"
        altered = f"\n\n{self._by_file(self.words, 'altered')}" if self._paste_alters(whole) else ""
        return f"{heading}\n\n{whole}{altered}"

    def for_hook(self, offer: WordsOffer) -> dict[str, str]:
        """Return, by a key for each, the first additions that fit into one hook's reply.

        One that is too long for any goes by file. It has no closing line, so a prompt still brings it later.
        """
        if offer.beside_prompt and not self._go_beside_prompt(self._render(self.words)):
            return {}
        found: dict[str, str] = {}
        room = HOOK_UNITS
        for each in self.words:
            if _units(given := self._render([each])) > HOOK_UNITS:
                given = self._by_file((each,), "long")
            if _units(given) > room:
                break
            found[f"words{each.id}{offer.round}"], room = given, room - _units(given) - 2
        return found

    @property
    def _ids(self) -> list[str]:
        return [each.id for each in self.words]

    @property
    def _directory(self) -> Path:
        return self.spec.home.dispatches / self.dispatch_id

    def _render(self, words: Iterable[Words]) -> str:
        return render(map(self._unmasked, words), self.library)

    def _unmasked(self, words: Words) -> Words:
        """Put the secrets back into an addition, as the ledger has only their names."""
        question = words.question and self.secrets.restore(words.question, self._directory)
        if words.kind == "typed":
            return replace(words, text=self.secrets.restore(words.text, self._directory), question=question)
        return replace(words, text=self.secrets.unlabel(words.text), question=question)

    def _paste_alters(self, whole: str) -> bool:
        return "\t" in whole or self.agent.inert(self.spec, whole) != whole

    def _go_beside_prompt(self, whole: str) -> bool:
        """Return whether the prompt's hook can give them exactly, where its paste cannot."""
        fits = _units(whole) <= HOOK_UNITS
        return fits and self.agent.hook_protocol.notes_exactly(whole) and self._paste_alters(whole)

    def _by_file(self, words: tuple[Words, ...], why: str) -> str:
        """Write the additions to a file, and return the sentence that names it."""
        path = self._directory / f"additions-{words[0].id}-{words[-1].id}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write(path, self._render(words) + "\n", durable=False)
        confined = self.agent.hands_over_by_reply
        return self.library.render("additions_file.md", path=path, why=why, confined=confined)


def _units(given: str) -> int:
    return len(given.encode("utf-16-le")) // 2
