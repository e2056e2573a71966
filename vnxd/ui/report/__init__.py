"""The page that `vnxd report` writes."""

from vnxd import __version__
from vnxd.client.listing import Overview
from vnxd.insight.report import Report
from vnxd.insight.report.measures import FEW
from vnxd.insight.report.work import ASSUMED_THRESHOLD_PCT
from vnxd.ui import forks, listing, pages
from vnxd.ui.report import charts, summary, trial, words


def page(report: Report, project: str | None = None, dispatches: Overview | None = None) -> str:
    statistics, floor = report.statistics, charts.score_floor(report)
    return pages.render(
        "report/page.html",
        project=project,
        version=__version__,
        s=statistics,
        dispatches=dispatches,
        listing=listing,
        w=words,
        summary=summary,
        trial=trial,
        forks=forks,
        few=FEW,
        assumed_pct=ASSUMED_THRESHOLD_PCT,
        ticks=charts.ticks(statistics.start, statistics.end),
        strips=charts.strips(report),
        floor=floor,
        dots=charts.dots(report.scores, floor),
        place=charts.place,
    )
