"""Read-only analysis of ledgers and transcripts.

The names in `__all__` are public, and keep working in later releases. The modules are not.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vnxd.agents.transcripts.source import NoTranscript
    from vnxd.insight.loss import Dropped, Loss, LossReport, compaction_losses, handover_loss
    from vnxd.insight.rot import Category, Offender, RotReport, analyse

__all__ = [
    "Category",
    "Dropped",
    "Loss",
    "LossReport",
    "NoTranscript",
    "Offender",
    "RotReport",
    "analyse",
    "compaction_losses",
    "handover_loss",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Import a public name on first use.

        The readers of transcripts are slow to import, and the commands on the ledger need none.
        """
        modules = map(importlib.import_module, ("vnxd.insight.rot", "vnxd.insight.loss"))
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return next(getattr(module, name) for module in modules if hasattr(module, name))
