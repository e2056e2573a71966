"""One server on loopback that serves the scripted model to every CLI, and remembers all that it was sent."""

import contextlib
import json
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.api.anthropic import Anthropic
from tests.support.api.google import Google
from tests.support.api.openai import OpenAi
from vnxd.sim import model
from vnxd.sim.model import Message, Reply

KINDS = ("input", "output", "cache_read", "cache_write")


@dataclass
class Exchange:
    provider: str
    session_id: str
    messages: list[Message]
    raw: str
    reply: Reply
    usage: dict
    compaction: bool
    at: float

    @property
    def prompt(self):
        """What was newly said to the model in this request, if it begins a turn."""
        fresh = []
        for message in reversed(self.messages):
            if message.kind == "assistant":
                break
            fresh.insert(0, message)
        return "\n".join(message.text for message in fresh if message.kind == "user")


class ScriptedApi:
    TOO_LONG = "prompt is too long: the input token count exceeds the maximum number of tokens allowed"

    def __init__(self):
        self.respond = model.respond
        self.summary = "Scripted."
        self.exhausted = set()
        """The providers that are out of quota."""
        self.quotas = {}
        """The usage windows of each provider that has a subscriber."""
        self.pages = {}
        """What a GET of each path gives, as JSON."""
        self.exchanges = []
        self.side_requests = Counter()
        """Each provider's count of requests for a title or the like. They are free, and no exchanges."""
        self.serving = threading.local()
        """For `respond`: the `provider` and the `raw` body of the request that its thread serves."""
        self._dialects = {"/v1/messages": Anthropic(), "/v1/responses": OpenAi(), "/v1beta/": Google()}
        api = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                with contextlib.suppress(ConnectionError):
                    self.send_response(200 if self.path in api.pages else 404)
                    self.end_headers()
                    self.wfile.write(json.dumps(api.pages.get(self.path, {})).encode())

            def do_POST(self):
                with contextlib.suppress(ConnectionError, json.JSONDecodeError):
                    raw = self.rfile.read(int(self.headers["content-length"])).decode()
                    status, payload, headers = api._serve(self, raw)
                    streamed = isinstance(payload, list)
                    self.send_response(status)
                    self.send_header("content-type", "text/event-stream" if streamed else "application/json")
                    self.send_header("request-id", f"req_{uuid.uuid4().hex}")
                    for name, value in headers.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(
                        ("".join(map(_event, payload)) if streamed else json.dumps(payload)).encode()
                    )

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def prompts(self, containing):
        """The requests whose new prompt has this text."""
        return [each for each in self.exchanges if containing in each.prompt and not each.compaction]

    def spent(self, compactions=True):
        total = Counter()
        for exchange in self.exchanges:
            total.update(exchange.usage if compactions or not exchange.compaction else {})
        return {kind: total[kind] for kind in KINDS}

    def _serve(self, request, raw):
        at = time.time()
        body = self.request = json.loads(raw)
        dialect = next((each for path, each in self._dialects.items() if request.path.startswith(path)), None)
        if not dialect:
            return 404, {}, {}
        quota = self.quotas.get(dialect.provider)
        if side_answer := dialect.side_answer(request, body):  # A title, say, which no log accounts for.
            self.side_requests[dialect.provider] += 1
            answer = dialect.reply(request, body, Reply(0, text=side_answer), dict.fromkeys(KINDS, 0))
            return 200, answer, quota.headers(dialect.provider, None) if quota else {}
        self.serving.provider, self.serving.raw = dialect.provider, raw
        messages, compaction = dialect.conversation(body), dialect.compacts(request, body)
        reply = (
            Reply(77_000, text=dialect.summary.format(self.summary)) if compaction else self.respond(messages)
        )
        refused_by = quota and quota.refusing()
        headers = quota.headers(dialect.provider, refused_by) if quota else {}
        if refused_by or dialect.provider in self.exhausted:
            reply = Reply(0, error_status=429)
        usage = (
            {} if reply.error_status else dialect.usage(reply.context_tokens, 40 + len(self.exchanges) % 17)
        )
        session_id = request.headers.get(dialect.session_header)
        self.exchanges.append(
            Exchange(dialect.provider, session_id, messages, raw, reply, usage, compaction, at)
        )
        while reply.is_held_back():
            time.sleep(0.05)
        time.sleep(reply.seconds)  # The model's thinking time, which is part of the script.
        if reply.error_status:
            error = dialect.error(reply)
            if refused_by and dialect.provider == "codex":
                error["error"]["resets_at"] = quota.window(refused_by).resets_at
            return reply.error_status, error, headers
        return 200, dialect.reply(request, body, reply, usage), headers


def _event(data):
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"
