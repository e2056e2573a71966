"""Sessions for the analyser, written in the provider-neutral format or as Claude Code writes them."""

import json

from vnxd import insight


def say(role, content, **fields):
    return [{"role": role, "content": content, **fields}]


def call(name, output="ok", error=False, **given):
    return [
        {"role": "assistant", "tool_calls": [{"name": name, "input": given}]},
        {"role": "tool", "content": output, "is_error": error},
    ]


def lines(first=1, last=30, word="line"):
    return "\n".join(f"{word} {number}" for number in range(first, last + 1))


def read(path="a.py", first=1, last=30, word="line"):
    return call("read", lines(first, last, word), path=path, offset=first)


def run(command, output="", error=False):
    return call("shell", output, error, command=command)


def neutral(*parts):
    return json.dumps([message for part in parts for message in part]).encode()


def counts(transcript, strict=False):
    categories = insight.analyse(transcript, strict=strict).categories
    return {key: each.count for key, each in categories.items() if each.count}


class ClaudeLog:
    def __init__(self):
        self.rows = []

    def add(self, kind, content=None, parent=None, **fields):
        row = {"type": kind, "uuid": f"u{len(self.rows)}", "parentUuid": parent or f"u{len(self.rows) - 1}"}
        message = {"message": {"content": content} | fields.pop("message", {})} if content is not None else {}
        self.rows.append(row | {"cwd": "/repo"} | message | fields)
        return row["uuid"]

    def answer(self, content, tokens=None, **fields):
        usage = {"usage": {"input_tokens": tokens}} if tokens else {}
        message = {"id": f"m{len(self.rows)}", "model": "claude-sonnet-4-6"} | usage
        return self.add("assistant", content, message=message, **fields)

    def call(self, name, given, output, tokens=None, **fields):
        call_id = f"c{len(self.rows)}"
        first = self.answer(
            [{"type": "tool_use", "id": call_id, "name": name, "input": given}], tokens, **fields
        )
        return first, self.add(
            "user", [{"type": "tool_result", "tool_use_id": call_id, "content": output}], **fields
        )

    def read(self, path="/repo/a.py", **fields):
        return self.call("Read", {"file_path": path}, "1\tone\n2\ttwo", **fields)

    def attach(self, kind, text, **fields):
        self.add("attachment", attachment={"type": kind, **fields}, rendered=[{"content": text}])

    def __bytes__(self):
        return "".join(json.dumps(row) + "\n" for row in self.rows).encode()
