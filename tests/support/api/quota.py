"""A subscription's usage windows, as the scripted API reports them in its headers and enforces them."""

import math
import time
from dataclasses import dataclass

FIVE_HOUR, SEVEN_DAY = "five_hour", "seven_day"
SECONDS = {FIVE_HOUR: 5 * 3600, SEVEN_DAY: 7 * 86400}


@dataclass
class Window:
    used_pct: float
    resets_at: int
    refuses: bool = False


class Quota:
    """One account's windows. Each starts again at 0% when its time comes."""

    def __init__(self):
        self._windows = {}

    def set(self, name, used_pct, resets_in=3600, refuses=False):
        """Report this use from now on, and return the time of the reset. Even 100% need not refuse."""
        self._windows[name] = Window(used_pct, math.ceil(time.time() + resets_in), refuses)
        return self._windows[name].resets_at

    def exhaust(self, name, resets_in):
        """Refuse each request with a 429 until the reset, and return its time."""
        return self.set(name, 100, resets_in, refuses=True)

    def window(self, name):
        if name not in self._windows or self._windows[name].resets_at <= time.time():
            self.set(name, 0, SECONDS[name])
        return self._windows[name]

    def refusing(self):
        """The name of the window that refuses requests now, or of the longer one if both do."""
        return next((name for name in (SEVEN_DAY, FIVE_HOUR) if self.window(name).refuses), None)

    def anthropic_headers(self, refused_by):
        claim = refused_by or max(SECONDS, key=lambda name: self.window(name).used_pct)
        fields = {
            "status": "rejected" if refused_by else "allowed",
            "representative-claim": claim,
            "reset": self.window(claim).resets_at,
            "overage-status": "rejected",
            "overage-disabled-reason": "org_level_disabled",
        }
        for name, short in ((FIVE_HOUR, "5h"), (SEVEN_DAY, "7d")):
            window = self.window(name)
            fields |= {f"{short}-utilization": window.used_pct / 100, f"{short}-reset": window.resets_at}
        return {f"anthropic-ratelimit-unified-{key}": value for key, value in fields.items()}

    def codex_headers(self):
        headers = {}
        for name, rank in ((FIVE_HOUR, "primary"), (SEVEN_DAY, "secondary")):
            headers |= {
                f"x-codex-{rank}-used-percent": self.window(name).used_pct,
                f"x-codex-{rank}-window-minutes": SECONDS[name] // 60,
                f"x-codex-{rank}-reset-at": self.window(name).resets_at,
            }
        return headers

    def headers(self, provider, refused_by):
        return self.anthropic_headers(refused_by) if provider == "claude" else self.codex_headers()
