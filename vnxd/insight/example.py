"""A made-up session with rot of every kind and one compaction, in the provider-neutral format."""

import json
from typing import Any

Message = dict[str, Any]
_OVERHEAD_TOKENS = 17_000


def _source(topic: str, functions: int, returns: str = "total") -> str:
    return "\n".join(
        f"def {topic}_step_{number}(order):\n    total = order.lines[{number}].amount\n    return {returns}\n"
        for number in range(functions)
    )


class _Session:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._size = 0

    def add(self, role: str, content: str, **fields: Any) -> None:
        if role in ("assistant", "summary"):
            fields["context_tokens"] = _OVERHEAD_TOKENS + int(self._size / 3.6)
        self._size = len(content) + len(str(fields.get("tool_calls", ""))) + self._size * (role != "summary")
        self.messages.append({"role": role, "content": content, **fields})

    def call(self, name: str, output: str, words: str = "", *, failed: bool = False, **given: object) -> None:
        self.add("assistant", words, model="claude-sonnet-4-6", tool_calls=[{"name": name, "input": given}])
        self.add("tool", output, is_error=failed)

    def plan(self, done: int) -> None:
        steps = (
            "Find the rounding fault",
            "Round each line in invoice.py",
            "Add a test",
            "Update the changelog",
        )
        todos = [
            {"content": each, "status": "completed" if at < done else "pending"}
            for at, each in enumerate(steps)
        ]
        self.call("todo", "Noted.", todos=todos)
        self.add("reminder", "Keep the todo list up to date as you work. " * 12, kind="todo_nudge")


def transcript() -> bytes:
    session, invoice, tax = _Session(), _source("invoice", 260), _source("tax", 420)
    failure = "FAILED tests/test_invoice.py::test_half_cent - AssertionError: 10.04 != 10.05"
    session.add(
        "user", "Fix the rounding of invoice totals. Never change the public API. Leave migrations alone."
    )
    session.call("read", invoice, path="billing/invoice.py")
    session.call("read", _source("currency", 90), path="billing/currency.py")
    session.call("shell", failure, command="pytest tests/test_invoice.py", failed=True)
    session.call("shell", "4f2a9c1 Switch to decimal", command="git log --oneline billing")
    session.call("shell", "ImportError: no module named babel", command="python -m billing.demo", failed=True)
    session.add(
        "summary",
        "The user wants the rounding of invoice totals fixed. billing/invoice.py sums before it rounds, and "
        f"`pytest tests/test_invoice.py` gives: {failure}",
    )
    session.plan(0)
    session.call("read", invoice, path="billing/invoice.py")
    session.call("read", tax, "The sum is in invoice_step_12.", path="billing/tax.py")
    session.call("read", _source("ledger", 520), "It calls tax_step_7.", path="billing/ledger.py")
    for _ in range(2):
        matches = "\n".join(f"billing/tax.py:{line}: round(amount)" for line in range(40))
        session.call("grep", matches, "Then ledger_step_3 posts it.", pattern="round")
    session.plan(1)
    session.call("edit", "Edited.", path="billing/invoice.py", old="return total", new="return cents(total)")
    session.call("read", _source("invoice", 260, "cents(total)"), path="billing/invoice.py")
    packages = "\n".join(f"package-{number:03}    {number % 9}.{number % 7}.0" for number in range(700))
    session.call("shell", packages, "invoice.py reads well now.", command="pip list")
    session.call("read", "\n".join(tax.split("\n")[:600]), path="billing/tax.py", limit=600)
    session.plan(2)
    session.call("write", "Written.", path="tests/test_rounding.py", content=_source("test_rounding", 40))
    session.call("shell", "41 passed", command="pytest")
    session.add("assistant", "Each line is now rounded before the sum, and the tests pass.")
    return json.dumps(session.messages, indent=1).encode()
