"""The fleet that `vnxd demo --web` shows: some work of every kind, and a few things to decide."""

import json

from vnxd.host import files
from vnxd.host.paths import Home

SETTINGS = """
[fleet]
workers = 4
orchestrator = false

[asks]
park_after = 0

[budget]
daily_usd = 200
"""
REVIEW_SETTINGS = """
[checks.review]
kind = "review"
"""
_WORK: list[tuple[str, str, str, dict[str, object]]] = [
    ("refund", "Add refunds", "steps=2 function=refund", {"terminal": "T1", "checks": ["tests", "review"]}),
    ("invoice", "Add invoices", "steps=2 function=invoice", {"terminal": "T2", "checks": ["tests"]}),
    ("keys", "Rotate the payment keys", "steps=1 result=blocked", {"terminal": "T3"}),
    ("migrate", "Migrate the billing module", "steps=2000 tokens=6000 pace=2", {"terminal": "T4"}),
    ("upgrade", "Upgrade the database driver", "steps=1 result=failed", {"terminal": "T3"}),
    ("release", "Build the release", "steps=2 tokens=18000 ask", {"after": ["refund"]}),
    ("theme", "Restyle the checkout", "steps=2 tokens=30000 question", {"after": ["refund"]}),
    ("docs", "Document the billing API", "steps=3", {"after": ["migrate"]}),
]


def queue_work(home: Home, *, with_checks: bool) -> None:
    dispatches = [
        {"id": name, "instruction": f"{task}\n\nsim: {script}", **fields}
        | ({} if with_checks else {"checks": []})
        for name, task, script, fields in _WORK
    ]
    files.write(home.queue / "demo.json", json.dumps(dispatches))
