"""Predicting Claude Code's own figure for a session's cost, before its status line reports it."""

_TOLERANCE_USD = 1e-7


class CostForecast:
    """Adds the list price of the latest requests to the CLI's last figure, while the two are seen to agree.

    The CLI's figure also has requests that it does not log, so only what each has gained is compared.
    """

    def __init__(self) -> None:
        self._request_at = 0.0
        self._model: str | None = None
        self._unlogged_usd: float | None = None
        self._earlier_unlogged_usd: float | None = None

    def compare(self, request_at: float, model: str | None, own: float | None, listed: float | None) -> None:
        """Take the CLI's `own` total and the `listed` one, both up to the same request."""
        if request_at != self._request_at:
            self._earlier_unlogged_usd = self._unlogged_usd if model == self._model else None
        self._request_at, self._model = request_at, model
        self._unlogged_usd = None if own is None or listed is None else own - listed

    def cost_usd(self, listed: float | None, model: str | None) -> float | None:
        unlogged, earlier = self._unlogged_usd, self._earlier_unlogged_usd
        if listed is None or unlogged is None or earlier is None or model != self._model:
            return None
        return listed + unlogged if abs(unlogged - earlier) < _TOLERANCE_USD else None
