"""The Messages API, as Claude Code uses it."""

import json
import uuid

from vnxd.sim.model import Call, Message

ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 400: "invalid_request_error"}


def _text(content):
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


class Anthropic:
    provider = "claude"
    summary = "<summary>{}</summary>"
    session_header = "x-claude-code-session-id"

    def side_answer(self, request, body):
        return None if body.get("tools") else '{"title": "Scripted"}'

    def compacts(self, request, body):
        return "CRITICAL: Respond with TEXT ONLY" in json.dumps(body["messages"][-2:])

    def conversation(self, body):
        messages = []
        for entry in body["messages"]:
            content = entry["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if entry["role"] == "assistant":
                calls = (Call(each["name"], each["input"]) for each in blocks if each["type"] == "tool_use")
                messages.append(Message("assistant", _text(blocks), next(calls, None)))
                continue
            for block in blocks:
                text = block.get("text", "")
                if block["type"] == "tool_result":
                    kind = "error" if block.get("is_error") else "result"
                    messages.append(Message(kind, _text(block.get("content", ""))))
                elif (
                    (entry["role"] == "user" and not text.startswith("<system-reminder>"))
                    or "ROTATION-HANDOVER.md" in text
                    or "<task-notification>" in text
                    or "Stop hook" in text
                ):
                    messages.append(Message("user", text))
        return messages

    def usage(self, context_tokens, output):
        return {"input": 7, "output": output, "cache_read": context_tokens - 907, "cache_write": 900}

    def error(self, reply):
        kind = ERROR_TYPES.get(reply.error_status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": reply.text or "Scripted"}}

    def reply(self, request, body, reply, usage):
        """Build a reply's events. A call follows a text block, so that the transcript has a split message."""
        tokens = {
            "input_tokens": usage["input"],
            "output_tokens": 1,
            "cache_read_input_tokens": usage["cache_read"],
            "cache_creation_input_tokens": usage["cache_write"],
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage["cache_write"],
                "ephemeral_1h_input_tokens": 0,
            },
        }
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": []}
        events = [{"type": "message_start", "message": message | {"model": body["model"], "usage": tokens}}]
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text or "Working."})]
        for call in reply.calls:
            start = {
                "type": "tool_use",
                "id": f"toolu_{uuid.uuid4().hex}",
                "name": call.name,
                "input": {},
            }
            blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(call.input)}))
        for index, (start, delta) in enumerate(blocks):
            events += [
                {"type": "content_block_start", "index": index, "content_block": start},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        stop = {"stop_reason": "tool_use" if reply.call else "end_turn"}
        last = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": usage["output"]}}
        return [*events, last, {"type": "message_stop"}]
