"""Hiding the secrets of `agent.env` in what is shown or recorded, and putting them back for an agent.

Text is masked as it enters the daemon, so nothing that is cut, folded or sent on can hold a secret.
A stored text that an agent will be given has a second file, which says where its secrets stood.
"""

import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from vnxd.host import files, text, web_token

_SHORTEST = 6
_SECRET_NAME = re.compile("KEY|TOKEN(?!S)|SECRET|PASS|PW|PIN|AUTH|CRED|PRIVATE|SALT|COOKIE|SESSION", re.I)
_SETTING_NAME = re.compile(r"(.*_)?(ENV|ENVIRONMENT|STAGE|MODE|LEVEL|REGION|LANG|TZ|TIMEOUT(_MS)?)", re.I)
_SETTING_VALUE = re.compile(r"[A-Za-z]{2,12}([-_./][A-Za-z]{1,12}){0,2}(-\d)?|\d{1,7}")
_COMMON_VALUE = re.compile(
    r"production|development|staging|testing|default|enabled|disabled|verbose|warning|localhost|127\.0\.0\.1",
    re.I,
)
_RESULT_LINES = "result: done result: failed result: blocked"
_MARK = re.compile("\0([^\0]*) ([0-9]+)\0")
_LABEL = re.compile(r"\$([^\s$\[]+)\[([0-9]+)\]")
_MARKED = ".masked"


def _is_secret(name: str, value: str) -> bool:
    """Return whether a variable's value must be hidden.

    Anything long enough must, unless its name and its shape are both those of an ordinary setting.
    """
    if len(value) < _SHORTEST or value.lower() in _RESULT_LINES:
        return False
    ordinary = _COMMON_VALUE.fullmatch(value) or (
        _SETTING_NAME.fullmatch(name) and _SETTING_VALUE.fullmatch(value)
    )
    return bool(_SECRET_NAME.search(name)) or not ordinary


def shown(marked: str) -> str:
    """Turn marked text into what a person sees, with `$NAME` for each secret."""
    return _MARK.sub(r"$\1", marked)


def write(path: Path, marked: str) -> None:
    """Store marked text as it is shown, and beside it the marks, if it has any."""
    beside = path.with_name(path.name + _MARKED)
    if _MARK.search(marked):
        files.write(beside, marked)
    else:
        beside.unlink(missing_ok=True)
    files.write(path, shown(marked))


class Secrets:
    def __init__(self, environments: Iterable[Mapping[str, object]] = (), token: str | None = None) -> None:
        """`token` is that of the web page. It is masked for good: no agent gets it back."""
        given_token = [re.escape(token)] if token and len(token) >= _SHORTEST else []
        self._tokens = re.compile("|".join([*given_token, web_token.MADE]))
        # Ten bits of a checksum tell two terminals' values of one name apart, and give neither away.
        self._marks = {
            text.visible(value): f"\0{name} {zlib.crc32(value.encode(errors='replace')) % 1024}\0"
            for environment in environments
            for name, given in environment.items()
            if _is_secret(name, value := str(given))
        }
        self._values = {mark: value for value, mark in self._marks.items()}
        self._any = re.compile("|".join(map(re.escape, sorted(self._marks, key=len, reverse=True))) or "(?!)")

    def mark(self, words: str) -> str:
        """Replace each secret by a mark that no other text resembles, and spell out control characters."""
        words = self._tokens.sub(f"${web_token.VARIABLE}", text.visible(words))
        return self._any.sub(lambda found: self._marks[found[0]], words)

    def mask(self, words: str) -> str:
        return shown(self.mark(words))

    def label(self, words: str) -> str:
        """Mask a person's words so that `unlabel` can put the secrets back, wherever the words have gone.

        Each becomes `$NAME[123]`, as a person may well write `$NAME` and mean just that.
        """
        return _MARK.sub(r"$\1[\2]", self.mark(words))

    def unlabel(self, words: str) -> str:
        """Put the secrets back into a person's words. One that the settings lack keeps its label."""
        return _LABEL.sub(lambda found: self._values.get(f"\0{found[1]} {found[2]}\0", found[0]), words)

    def unmark(self, marked: str) -> str:
        """Put the secrets back. One that the settings no longer have keeps its name."""
        return _MARK.sub(lambda found: self._values.get(found[0], f"${found[1]}"), marked)

    def read(self, path: Path) -> str:
        """Read a stored text as it was before it was masked."""
        stored, marked = files.read_text(path), files.read_text(path.with_name(path.name + _MARKED))
        return self.unmark(marked) if marked and shown(marked) == stored else stored

    def restore(self, excerpt: str, directory: Path) -> str:
        """Put the secrets back into an excerpt of the texts that are stored under `directory`."""
        if "$" not in excerpt or not self._values:
            return excerpt
        stored = (files.read_text(each) for each in directory.rglob(f"*{_MARKED}"))
        marks = {found[1]: found[0] for each in stored for found in _MARK.finditer(each)}
        names = "|".join(map(re.escape, sorted(marks, key=len, reverse=True))) or "(?!)"
        return re.sub(rf"\$({names})", lambda found: self.unmark(marks[found[1]]), excerpt)
