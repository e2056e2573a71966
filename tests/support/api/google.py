"""The Gemini API, as Gemini CLI uses it. The scripted model's calls are put in its tools and back."""

import json

from vnxd.sim.model import Message

STATUSES = {429: "RESOURCE_EXHAUSTED", 401: "UNAUTHENTICATED", 400: "INVALID_ARGUMENT"}
DAILY_QUOTA = {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
}


def _native(call):
    given = call.input
    if call.name.islower():  # It is one of Gemini's own already.
        return {"name": call.name, "args": given}
    if call.name == "Agent":
        return {"name": "invoke_agent", "args": {"agent_name": "generalist", "prompt": given["prompt"]}}
    if call.name == "Write":
        return {"name": "write_file", "args": given}
    arguments = {"command": given["command"], "is_background": bool(given.get("run_in_background"))}
    return {"name": "run_shell_command", "args": arguments}


def _key(native):
    return json.dumps([native["name"], native["args"]], sort_keys=True)


class Google:
    provider = "gemini"
    summary = "<state_snapshot>{}</state_snapshot>"
    session_header = "x-session-id"

    def __init__(self):
        self._calls = {}

    def side_answer(self, request, body):
        return None if "stream" in request.path or self.compacts(request, body) else "{}"

    def compacts(self, request, body):
        return "stream" not in request.path and "state_snapshot" in json.dumps(body["contents"][-1])

    def conversation(self, body):
        messages = []
        for entry in body["contents"]:
            parts = entry["parts"]
            if entry["role"] == "model":
                calls = (
                    self._calls.get(_key(part["functionCall"])) for part in parts if "functionCall" in part
                )
                messages.append(
                    Message("assistant", "".join(part.get("text", "") for part in parts), next(calls, None))
                )
                continue
            for part in parts:
                if response := part.get("functionResponse", {}).get("response"):
                    text = str(response.get("error") or response.get("output"))
                    text += "<task-notification>" * (part["functionResponse"]["name"] == "invoke_agent")
                    messages.append(Message("error" if "error" in response else "result", text))
                elif not part.get("text", "<").startswith("<"):
                    messages.append(Message("user", part["text"]))
        return messages

    def usage(self, context_tokens, output):
        return {"input": 907, "output": output, "cache_read": context_tokens - 907, "cache_write": 0}

    def error(self, reply):
        """Build an error. A 429 with a text is a plain rate limit, and one without is the daily quota."""
        status = reply.error_status
        error = {
            "code": status,
            "status": STATUSES.get(status, "INTERNAL"),
            "message": reply.text or "Scripted",
        }
        return {"error": error | {"details": [DAILY_QUOTA] * (status == 429 and not reply.text)}}

    def reply(self, request, body, reply, usage):
        part = {"text": reply.text}
        if reply.call:
            part = {"functionCall": _native(reply.call)}
            self._calls[_key(part["functionCall"])] = reply.call
        elif '"complete_task"' in json.dumps(body.get("tools")):  # Only so can a subagent end.
            part = {"functionCall": {"name": "complete_task", "args": {"result": {"response": reply.text}}}}
        others = [{"functionCall": _native(call)} for call in reply.parallel]
        tokens = {
            "promptTokenCount": usage["input"] + usage["cache_read"],
            "cachedContentTokenCount": usage["cache_read"],
            "candidatesTokenCount": usage["output"] - usage["output"] // 2,
            "thoughtsTokenCount": usage["output"] // 2,
            "totalTokenCount": sum(usage.values()),
        }
        candidate = {"content": {"role": "model", "parts": [part, *others]}, "finishReason": "STOP"}
        answer = {"candidates": [candidate], "usageMetadata": tokens}
        return [answer] if "stream" in request.path else answer
