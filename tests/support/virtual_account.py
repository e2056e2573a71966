"""A subscription in virtual time, with one window that every fleet given it shares."""

from vnxd.core.model.readings import UsageWindow


class VirtualAccount:
    def __init__(self, pct_per_step, used_pct=0, seconds=5 * 3600, name="five_hour"):
        self.pct_per_step, self.used_pct, self.seconds, self.name = pct_per_step, used_pct, seconds, name
        self.resets_at = None
        self.peak_pct = used_pct

    def window(self, utc):
        if self.resets_at is None or self.resets_at <= utc:
            self.used_pct = self.used_pct if self.resets_at is None else 0
            self.resets_at = round(utc) + self.seconds
        return UsageWindow(self.name, self.used_pct, self.resets_at, self.seconds)

    def charge(self, utc):
        self.used_pct = min(100, self.window(utc).used_pct + self.pct_per_step)
        self.peak_pct = max(self.peak_pct, self.used_pct)
