"""The simulated agent's permissions and questions. A dialog races the hook, and the first answer wins."""

import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from vnxd.sim.agent.records import Json, Records
from vnxd.sim.agent.tui import Dialog
from vnxd.sim.model import Call


@dataclass(frozen=True)
class Decision:
    allowed: bool
    source: str
    words: str = ""
    answers: dict[str, str] = field(default_factory=dict)

    def fields(self) -> Json:
        """Return what the transcript says of it, beside the call's result."""
        decision = {"decision": "accept" if self.allowed else "reject", "source": self.source}
        denial = {} if self.allowed else {"toolDenialKind": "user-rejected"}
        return {"permissionDecision": decision, "toolUseResult": {"answers": self.answers}, **denial}


def decide(
    call: Call, payload: Json, records: Records, show: Callable[[Dialog | None], None] | None
) -> Decision:
    """Get a decision on the call. Without `show` there is no dialog, so only a hook can allow it."""
    if not show:
        return _by_hook(payload, records) or Decision(False, "config", "Permission denied.")
    decisions: queue.Queue[Decision] = queue.Queue()

    def hear_hook() -> None:
        if decision := _by_hook(payload, records):
            decisions.put(decision)

    threading.Thread(target=hear_hook, daemon=True).start()
    records.register("waiting")
    show(_dialog(call, decisions.put))
    decision = decisions.get()
    show(None)
    records.register("busy")
    return decision


def _by_hook(payload: Json, records: Records) -> Decision | None:
    reply = records.hook("PermissionRequest", **payload).get("hookSpecificOutput", {}).get("decision")
    if not reply:
        return None
    answers = reply.get("updatedInput", {}).get("answers", {})
    return Decision(reply["behavior"] == "allow", "hook", reply.get("message", ""), answers)


def _dialog(call: Call, decided: Callable[[Decision], None]) -> Dialog:
    if call.name != "AskUserQuestion":
        question = f"Do you want to create {Path(call.input['file_path']).name}?"
        return Dialog(question, ("Yes", "No"), lambda chosen: decided(Decision(chosen == "Yes", "user")))
    asked = call.input["questions"][0]

    def answered(chosen: str | None) -> None:
        decided(Decision(bool(chosen), "user", answers={asked["question"]: chosen} if chosen else {}))

    return Dialog(asked["question"], tuple(each["label"] for each in asked["options"]), answered)
