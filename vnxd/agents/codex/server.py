"""Talking to `codex app-server`, which speaks JSON-RPC, a message to a line."""

import itertools
import json
import subprocess
from collections.abc import Iterator
from typing import Any

from vnxd import __version__
from vnxd.core.errors import VnxdError

Message = dict[str, Any]


class Server:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._ids = itertools.count(1)
        self.ask("initialize", clientInfo={"name": "vnxd", "version": __version__})
        self._send(method="initialized")

    def tell(self, method: str, **params: object) -> int:
        number = next(self._ids)
        self._send(id=number, method=method, params=params)
        return number

    def ask(self, method: str, **params: object) -> Any:
        number = self.tell(method, **params)
        reply = next(each for each in self.messages() if each.get("id") == number and "method" not in each)
        if "result" not in reply:
            raise VnxdError(f"`codex app-server` refused {method}: {reply.get('error')}")
        return reply["result"]

    def messages(self) -> Iterator[Message]:
        """Yield the server's messages.

        A request of the server's is a question for a person, and there is none.
        """
        for line in self._output:
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError):
                continue
            if "id" in message and "method" in message:
                self._send(id=message["id"], error={"code": -32601, "message": "nobody is here to answer"})
            yield message
        raise VnxdError("`codex app-server` ended without an answer")

    def _send(self, **message: object) -> None:
        self._input.write(json.dumps(message).encode() + b"\n")
        self._input.flush()
