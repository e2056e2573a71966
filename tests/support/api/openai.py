"""The Responses API, as Codex uses it. The scripted model's calls are put in Codex's tools and back."""

import json
import re
import shlex
import uuid

from vnxd.sim.model import Message

ERRORS = {429: "usage_limit_reached", 401: "invalid_api_key", 400: "context_length_exceeded"}
NOT_RUN = re.compile("blocked by PreToolUse hook|aborted by user|rejected|approval policy", re.I)


def _text(content):
    return (
        content
        if isinstance(content, str)
        else "\n".join(part.get("text") or part.get("encrypted_content", "") for part in content)
    )


def _native(call):
    given = call.input
    if call.name.islower():  # It is one of Codex's own already.
        free_form = {"type": "custom_tool_call", "input": given["input"]} if "input" in given else None
        return {"name": call.name} | (free_form or {"arguments": json.dumps(given)})
    if call.name == "Agent":
        arguments = {"task_name": "help", "message": given["prompt"], "fork_turns": "none"}
        return {"name": "spawn_agent", "namespace": "collaboration", "arguments": json.dumps(arguments)}
    if call.name == "Write":
        command = f"printf %s {shlex.quote(given['content'])} > {shlex.quote(given['file_path'])}"
        arguments = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"}
    else:
        arguments = {
            "cmd": given["command"],
            "yield_time_ms": 250 if given.get("run_in_background") else 30_000,
        }
    return {"name": "exec_command", "arguments": json.dumps(arguments | {"login": False})}


class OpenAi:
    provider = "codex"
    summary = "A scripted summary: {}"
    session_header = "session-id"

    def __init__(self):
        self._calls = {}

    def side_answer(self, request, body):
        return '{"title": "Scripted"}' if (body.get("text") or {}).get("format") else None

    def compacts(self, request, body):
        return "CONTEXT CHECKPOINT COMPACTION" in json.dumps(body["input"][-1])

    def conversation(self, body):
        messages = []
        for item in body["input"]:
            text = _text(item.get("content") or item.get("output") or "")
            if item.get("type") == "function_call":
                messages.append(Message("assistant", "", self._calls.get(item["call_id"])))
            elif item.get("type") == "function_call_output":
                messages.append(Message("error" if NOT_RUN.search(text[:200]) else "result", text))
            elif item.get("role") == "assistant":
                messages.append(Message("assistant", text))
            elif (
                self.summary.format("") in text
            ):  # Codex keeps the prompts, and the model would begin them again.
                messages.clear()
            elif item.get("type") == "agent_message":
                messages.append(Message("user", f"<task-notification>{text}" if messages else text))
            elif item.get("role") == "user" and (text[:1] != "<" or text.startswith("<hook_prompt")):
                messages.append(Message("user", text))
        return messages

    def usage(self, context_tokens, output):
        return {"input": 907, "output": output, "cache_read": context_tokens - 907, "cache_write": 0}

    def error(self, reply):
        kind = ERRORS.get(reply.error_status, "server_error")
        return {"error": {"type": kind, "code": kind, "message": reply.text or "Scripted"}}

    def reply(self, request, body, reply, usage):
        identity = uuid.uuid4().hex
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "id": f"msg_{identity}", "role": "assistant", "content": content}
        calls = {f"call_{identity}{at}": call for at, call in enumerate(reply.calls)}
        self._calls |= calls
        items = [{"type": "function_call", "call_id": key} | _native(call) for key, call in calls.items()]
        tokens = {
            "input_tokens": usage["input"] + usage["cache_read"],
            "input_tokens_details": {"cached_tokens": usage["cache_read"]},
            "output_tokens": usage["output"],
            "output_tokens_details": {"reasoning_tokens": usage["output"] // 2},
            "total_tokens": sum(usage.values()),
        }
        return [
            {"type": "response.created", "response": {"id": f"resp_{identity}"}},
            *({"type": "response.output_item.done", "item": each} for each in items or [item]),
            {"type": "response.completed", "response": {"id": f"resp_{identity}", "usage": tokens}},
        ]
