"""The words for the report's comparison of rotation with compaction."""

from collections.abc import Callable
from typing import NamedTuple

from vnxd.insight.report.contrast import FEW_SESSIONS, Contrast
from vnxd.insight.report.measures import FEW
from vnxd.insight.report.trial import Comparison
from vnxd.ui.report import words

_VERDICTS = {
    "too_little": "too little to tell",
    "no_clear_difference": "no clear difference",
    "lower": "clearly lower",
    "higher": "clearly higher",
}


class Measure(NamedTuple):
    name: str
    found: Contrast
    level: Callable[[float], str]
    size: Callable[[float], str]
    """Writes the size of a difference."""

    def signed(self, value: float) -> str:
        return ("−" if value < 0 else "+") + self.size(abs(value))

    @property
    def verdict(self) -> str:
        return _VERDICTS[self.found.verdict]


def measures(trial: Comparison) -> list[Measure]:
    return [
        Measure("Verified share", trial.verified_share, words.share, lambda gap: f"{100 * gap:.1f} points"),
        Measure("Score", trial.score, words.score, "{:.3f}".format),
        Measure("Cost", trial.cost_usd, "${:,.2f}".format, "${:,.2f}".format),
        Measure("Tokens", trial.tokens, words.tokens, words.tokens),
        Measure("Time", trial.seconds, words.duration, words.duration),
    ]


def finding(trial: Comparison | None) -> str:
    """Say what the trial shows so far, or nothing if there is none."""
    if not trial:
        return ""
    said = (
        f"{words.count(trial.control.sessions, 'session was', 'sessions were')} drawn to be left to compact, "
        f"and {trial.rotated.sessions:,} to be rotated."
    )
    verdicts: dict[str, list[str]] = {}
    for each in measures(trial):
        verdicts.setdefault(each.found.verdict, []).append(each.name.lower())
    if verdicts.keys() == {"too_little"}:
        return (
            f"{said} That is too little to tell them apart: each arm needs {FEW} dispatches "
            f"from {FEW_SESSIONS} sessions, beside like ones in the other."
        )
    forms = {
        "higher": "were clearly higher in {}",
        "lower": "were clearly lower in {}",
        "no_clear_difference": "showed no clear difference in {}",
        "too_little": "gave too little to tell of {}",
    }
    parts = [form.format(words.listed(verdicts[name])) for name, form in forms.items() if name in verdicts]
    return f"{said} The dispatches of the rotated ones {'; '.join(parts)}."
