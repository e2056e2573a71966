"""`make bench`: each figure beside its floor or peer, from the same run. Name modules to run only those."""

import importlib
import sys

from tests.support import isolation

MODULES = (
    *("commands", "latency", "totals", "rot", "fleet", "groups", "long_queue"),
    *("history", "cold_start", "index", "web", "landing", "importing"),
)

assert isolation.isolate(), "cannot make the network namespace that the real CLI and the peers run in"
print("| Work | vnxd | Floor or peer | Target | Holds |\n|---|---|---|---|---|")
missed = False
for name in sys.argv[1:] or MODULES:
    for row in importlib.import_module(f"tests.bench.{name}").rows():
        print(f"| {' | '.join(row[:-1])} | {'yes' if row.holds else '**no**'} |", flush=True)
        missed |= not row.holds
sys.exit(missed)
