"""The alerts of the merge queue."""

from typing import Literal

from vnxd.core import receipts as r
from vnxd.core.model.landing import LANDED_PREFIX


def headline(receipt: r.LandingChange | r.BranchChange) -> tuple[Literal["held", "landing"], str] | None:
    branch = LANDED_PREFIX + receipt.base_branch
    match receipt:
        case r.LandingHeld(dispatch_id=None):
            return "held", f"Your new commits on {receipt.base_branch} cannot land: see `vnxd asks`"
        case r.LandingHeld():
            return "held", f"{receipt.dispatch_id} cannot land without you: see `vnxd asks`"
        case r.LandingStopped():
            return "landing", f"Landing on {branch} has stopped"
        case r.LandingChecked(flaky=True):
            return (
                "landing",
                f"The check {receipt.check} is flaky: it failed and then passed on the same files",
            )
        case r.LandingPublished() if receipt.reason:
            return "landing", f"Publishing {branch} failed: see {receipt.output_path}"
    return None
