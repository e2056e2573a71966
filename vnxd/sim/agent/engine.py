"""The simulated agent's turns: ask the model, run its tool, and again until it answers in text."""

import contextlib
import os
import queue
import signal
import subprocess
import threading
import uuid
from collections.abc import Callable
from pathlib import Path

from vnxd.sim import model
from vnxd.sim.agent import permissions
from vnxd.sim.agent.permissions import Decision
from vnxd.sim.agent.records import Json, Records, usage
from vnxd.sim.agent.tui import Dialog
from vnxd.sim.model import Call, Message

COMPACTS_BELOW_WINDOW = 33_000
REFUSES_BELOW_WINDOW = 23_000
GATE_POLL_SECONDS = 0.05
_ERRORS = {429: "rate_limit", 401: "authentication_failed"}


class Interrupted(Exception):
    pass


class Engine:
    def __init__(
        self,
        records: Records,
        show: Callable[[str], None],
        dialog: Callable[[Dialog | None], None] | None,
        *,
        asks: bool = True,
    ) -> None:
        """Set up the engine. It refuses what needs permission if it has no `dialog`, or never `asks`."""
        self._records = records
        self._show = show
        self._dialog = dialog
        self._asks = asks
        self._deciding = threading.Lock()
        self._prompts: queue.Queue[str] = queue.Queue()
        self._messages: list[Message] = []
        self._context_tokens = 0
        self._background: dict[str, Json] = {}
        self.escape = threading.Event()

    def submit(self, prompt: str) -> None:
        self._prompts.put(prompt)

    def run(self) -> None:
        while True:
            prompt = self._prompts.get()
            if prompt == "/clear":
                self._messages, self._context_tokens = [], 0
                self._records.begin("clear")
            elif prompt == "/compact":
                self._compact("manual")
            elif prompt == "/handoff":
                self._shell("vnxd rotate 2>/dev/null", self.escape)
            elif not prompt.startswith(("/", "!")):
                self._turn(prompt)

    def _turn(self, prompt: str) -> None:
        records = self._records
        self.escape.clear()
        records.register("busy")
        origin = {"kind": "task-notification" if prompt.startswith("<task-notification>") else "human"}
        records.write({"type": "user", "message": {"role": "user", "content": prompt}, "origin": origin})
        self._take_hook_context(records.hook("UserPromptSubmit", prompt=prompt))
        self._show(f"> {prompt.splitlines()[0]}")
        self._messages.append(Message("user", prompt))
        try:
            if (answer := self._work(self._messages, None)) is not None:
                records.hook(
                    "Stop", last_assistant_message=answer, background_tasks=list(self._background.values())
                )
                records.write({"type": "system", "subtype": "turn_duration"})
        except Interrupted:
            records.write(
                {"type": "user", "message": {"role": "user", "content": "[Request interrupted by user]"}}
            )
            records.hook("Interrupt", source="user")
            self._show("  Interrupted")
        kinds = {task["type"] for task in self._background.values()}
        records.register(
            "busy" if "subagent" in kinds or not self._prompts.empty() else "shell" if kinds else "idle"
        )
        records.status_line()

    def _take_hook_context(self, reply: Json) -> None:
        if added := reply.get("hookSpecificOutput", {}).get("additionalContext", ""):
            attachment = {"type": "hook_additional_context", "content": [added]}
            self._records.write({"type": "attachment", "attachment": attachment})
        for line in added.splitlines():
            self._show(f"  {line}")

    def _work(self, messages: list[Message], agent_id: str | None) -> str | None:
        previous = 0 if agent_id else self._context_tokens
        while True:
            if (
                not agent_id
                and previous >= self._records.window - COMPACTS_BELOW_WINDOW
                and self._compact("auto")
            ):
                previous = 0
            if not agent_id and previous >= self._records.window - REFUSES_BELOW_WINDOW:
                self._fail("invalid_request", "Prompt is too long", hook=False)
                return None
            reply = model.respond(messages)
            while reply.is_held_back() and not self.escape.is_set():
                self.escape.wait(GATE_POLL_SECONDS)
            if self.escape.wait(reply.seconds):
                raise Interrupted
            if reply.error_status:
                self._fail(
                    _ERRORS.get(reply.error_status, "server_error"), f"API Error: {reply.error_status}"
                )
                return None
            use_id, blocks = f"toolu_{uuid.uuid4().hex}", [{"type": "text", "text": reply.text or "Working."}]
            calls = (
                [{"type": "tool_use", "id": use_id, "name": reply.call.name, "input": reply.call.input}]
                if reply.call
                else []
            )
            self._records.response([*blocks, *calls], usage(reply.context_tokens, previous), agent_id)
            self._records.status_line()
            previous = reply.context_tokens
            if not agent_id:
                self._context_tokens = previous
            messages.append(Message("assistant", reply.text, reply.call))
            if not reply.call:
                self._show(f"● {reply.text}")
                return reply.text
            result, decision = self._tool(reply.call, use_id, agent_id)
            messages.append(result)
            block = {
                "type": "tool_result",
                "tool_use_id": use_id,
                "content": result.text,
                "is_error": result.kind == "error",
            }
            row = {"type": "user", "message": {"role": "user", "content": [block]}}
            self._records.write(row | decision.fields(), agent_id)
            if decision.source == "user" and not decision.allowed:
                raise Interrupted
            if decision.allowed and self._hook_ends_turn(reply.call, agent_id):
                return None

    def _hook_ends_turn(self, call: Call, agent_id: str | None) -> bool:
        fields: Json = {"agent_id": agent_id} if agent_id else {}
        calls = [{"tool_name": call.name, "tool_input": call.input}]
        if self._records.hook("PostToolBatch", **fields, tool_calls=calls).get("continue") is not False:
            return False
        self._records.write({"type": "attachment", "attachment": {"type": "hook_stopped_continuation"}})
        self._records.write({"type": "system", "subtype": "turn_duration"})
        return True

    def _fail(self, error: str, text: str, *, hook: bool = True) -> None:
        message = {
            "model": "<synthetic>",
            "usage": {"input_tokens": 0},
            "content": [{"type": "text", "text": text}],
        }
        self._records.write(
            {"type": "assistant", "message": message, "isApiErrorMessage": True, "error": error}
        )
        if hook:
            self._records.hook("StopFailure", error=error, last_assistant_message=text)
        self._show(f"  {text}")

    def _compact(self, trigger: str) -> bool:
        if self._records.hook("PreCompact", trigger=trigger).get("decision") == "block":
            return False
        metadata = {"trigger": trigger, "preTokens": self._context_tokens}
        self._records.write({"type": "system", "subtype": "compact_boundary", "compactMetadata": metadata})
        self._messages[:], self._context_tokens = [Message("user", "A summary of the conversation.")], 0
        self._records.hook("PostCompact", trigger=trigger)
        return True

    def _tool(self, call: Call, use_id: str, agent_id: str | None) -> tuple[Message, Decision]:
        fields = ({"agent_id": agent_id} if agent_id else {}) | {
            "tool_name": call.name,
            "tool_input": call.input,
        }
        reply = self._records.hook("PreToolUse", **fields, tool_use_id=use_id)
        verdict = reply.get("hookSpecificOutput", {})
        self._take_hook_context(reply)
        self._show(f"● {call.name}({call.input.get('command') or call.input.get('file_path') or ''})")
        if verdict.get("permissionDecision") == "deny":
            self._show("  Denied by a hook")
            reason = f"PreToolUse:{call.name} hook error: {verdict['permissionDecisionReason']}"
            return Message("error", reason), Decision(False, "hook")
        decision = self._decide(call, fields)
        if not decision.allowed:
            return Message("error", decision.words or "The user refused."), decision
        if call.name == "Write":
            Path(call.input["file_path"]).write_text(call.input["content"])
        elif call.name == "Agent" or call.input.get("run_in_background"):
            self._in_background(call)
        elif call.name != "AskUserQuestion":
            self._shell(call.input["command"], self.escape)
        return Message("result", ", ".join(decision.answers.values()) or "Done."), decision

    def _decide(self, call: Call, payload: Json) -> Decision:
        writes = call.name == "Write" and not model.HANDOVER_PATH.match(call.input["file_path"])
        if not writes and call.name != "AskUserQuestion":
            return Decision(True, "config")
        if not self._asks:
            return Decision(False, "config", "Permission denied in don't ask mode.")
        with self._deciding:
            return permissions.decide(call, payload, self._records, self._dialog)

    def _shell(self, command: str, escape: threading.Event) -> None:
        with subprocess.Popen(
            command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
        ) as process:
            while process.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
                if escape.is_set():
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGTERM)
                    raise Interrupted

    def _in_background(self, call: Call) -> None:
        task_id = uuid.uuid4().hex[:12]

        def run() -> None:
            with contextlib.suppress(Interrupted):
                if call.name == "Agent":
                    self._work([Message("user", call.input["prompt"])], task_id)
                else:
                    self._shell(call.input["command"], threading.Event())
            self.submit(f"<task-notification>{task_id} has finished</task-notification>")
            del self._background[task_id]

        self._background[task_id] = {
            "id": task_id,
            "type": "subagent" if call.name == "Agent" else "shell",
        } | call.input
        threading.Thread(target=run, daemon=True).start()
