"""The ledger's vocabulary. The published JSON Schema, descriptions included, is generated from it.

Stored ledgers must open in every later release, so a field may be added, with a default,
but never renamed or made required, and its values on the wire never narrow.
"""

from vnxd.core.receipts.asks import *  # noqa: F403
from vnxd.core.receipts.base import Metered as Metered
from vnxd.core.receipts.base import Receipt as Receipt
from vnxd.core.receipts.base import event_type as event_type
from vnxd.core.receipts.claims import *  # noqa: F403
from vnxd.core.receipts.dispatches import *  # noqa: F403
from vnxd.core.receipts.edits import *  # noqa: F403
from vnxd.core.receipts.fleet import *  # noqa: F403
from vnxd.core.receipts.forks import *  # noqa: F403
from vnxd.core.receipts.landings import *  # noqa: F403
from vnxd.core.receipts.loops import *  # noqa: F403
from vnxd.core.receipts.merges import *  # noqa: F403
from vnxd.core.receipts.night_shift import *  # noqa: F403
from vnxd.core.receipts.quota import *  # noqa: F403
from vnxd.core.receipts.repairs import *  # noqa: F403
from vnxd.core.receipts.reviews import *  # noqa: F403
from vnxd.core.receipts.rotations import *  # noqa: F403
from vnxd.core.receipts.signals import *  # noqa: F403
from vnxd.core.receipts.words import *  # noqa: F403


def _leaves(base: type[Receipt]) -> list[type[Receipt]]:
    children = base.__subclasses__()
    return [leaf for child in children for leaf in _leaves(child)] if children else [base]


TYPES: dict[str, type[Receipt]] = dict(sorted((event_type(kind.__name__), kind) for kind in _leaves(Receipt)))
