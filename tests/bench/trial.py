"""How often the report's intervals for a trial hold the true difference, on simulated ledgers."""

from statistics import fmean

from tests.support import trials
from vnxd.insight.report import events
from vnxd.insight.report.trial import Trial

PLANTED = trials.Effect(verified_share=-0.15, score=-0.08, cost_usd=1.0, seconds=100)
MEASURES = ("verified_share", "score", "cost_usd", "seconds")


def comparison(rows):
    trial = Trial(0)
    for event in map(events.read, rows):
        trial.see(event, event.timestamp.timestamp())
    return trial.comparison()


def rates(found, truth):
    """Return the shares of the intervals that hold the truth and that leave out zero, and the mean error."""
    told = [each for each in found if each.low is not None]
    return (
        fmean(each.low <= truth <= each.high for each in told),
        fmean(each.verdict != "no_clear_difference" for each in told),
        fmean(each.difference - truth for each in told),
    )


def plain_score_gap(rows):
    """Return what a comparison of plain means would find, with each dispatch in its last session's arm."""
    arms, scores = {}, {"rotated": [], "control": []}
    for row in rows:
        if "arm" in row:
            arms[row["terminal"]] = row["arm"]
        elif "score" in row:
            scores[arms[row["terminal"]]].append(row["score"])
    return fmean(scores["rotated"]) - fmean(scores["control"])


def main(ledgers=300):
    for dispatches, control_pct in ((200, 50), (600, 50), (600, 20)):
        for name, effect in (("none", trials.Effect()), ("planted", PLANTED)):
            found, plain = [], []
            for seed in range(ledgers):
                rows = trials.ledger(dispatches, seed, effect, control_pct)
                found.append(comparison(rows))
                plain.append(plain_score_gap(rows) + effect.score)
            told = fmean(each.score.low is not None for each in found)
            print(
                f"{dispatches} dispatches, {control_pct}% control, effect {name}: {told:.0%} have intervals"
            )
            print(f"  plain means of the score are off by {fmean(plain):+.4f}")
            for measure in MEASURES:
                held, clear, error = rates([getattr(it, measure) for it in found], -getattr(effect, measure))
                print(f"  {measure:15} holds the truth {held:.1%}, clear {clear:.1%}, off by {error:+.4f}")


if __name__ == "__main__":
    main()
