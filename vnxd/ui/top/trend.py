"""How a session's context has grown, and when it will reach its threshold."""

from bisect import bisect_right
from itertools import groupby, pairwise

LEVELS = "▁▂▃▄▅▆▇█"
MAX_POINTS = 400
PACE_SECONDS = 1800
"""The pace is that of the latest work, up to this much of it."""
LEAST_SECONDS = 5
"""One large read in less time than this is no pace."""


class Trend:
    def __init__(self) -> None:
        self._points: list[tuple[float, int]] = []

    def add(self, at: float, tokens: int) -> None:
        """Add a point. Two points of one size mark a rest, which the pace leaves out."""
        points = self._points
        if points and at < points[-1][0]:
            return
        if len(points) > 1 and points[-2][1] == points[-1][1] == tokens:
            points.pop()
        points.append((at, tokens))
        if len(points) > MAX_POINTS:
            self._thin()

    def _thin(self) -> None:
        """Drop some of the older points.

        The latest quarter stays. Of the rest, the two ends of each equal stretch of time do.
        """
        quarter = MAX_POINTS // 4
        old, began = self._points[:-quarter], self._points[0][0]
        stretch = (old[-1][0] - began) / quarter or 1
        groups = (list(group) for _, group in groupby(old, lambda point: (point[0] - began) // stretch))
        self._points[:-quarter] = [point for group in groups for point in (group[0], *group[1:][-1:])]

    def sample(self, at: float, tokens: int, *, working: bool) -> None:
        """Add a point from a status.

        A session that works without growing is not at rest: that time counts towards its next step.
        """
        if not working or not self._points or self._points[-1][1] != tokens:
            self.add(at, tokens)

    def sparkline(self, now: float, full_tokens: int, cells: int) -> str:
        """Draw the sizes from the first known one until now. One size alone is no line."""
        if len(self._points) < 2:
            return ""
        times = [at for at, _ in self._points]
        step = (max(now, times[-1]) - times[0]) / (cells - 1)
        sizes = [self._points[bisect_right(times, times[0] + step * i) - 1][1] for i in range(cells - 1)]
        top = len(LEVELS) - 1
        return "".join(LEVELS[min(top, size * top // full_tokens)] for size in [*sizes, self._points[-1][1]])

    def seconds_until(self, now: float, tokens: int) -> float | None:
        """Return the seconds of work until that size at the latest pace, or None without any growth."""
        grown, took = 0, 0.0
        for (end, after), (start, before) in pairwise(reversed(self._points)):
            if after < before or took >= PACE_SECONDS:  # The pace before a compaction says little.
                break
            if after > before:
                grown, took = grown + after - before, took + end - start
        if took < LEAST_SECONDS:
            return None
        latest_at, latest = self._points[-1]
        return max(0, tokens - latest) * (took + max(0.0, now - latest_at)) / grown
