"""The ledger's JSON Schema, generated from the receipt types. `make schema` writes it to `ledger/`."""

import json
from typing import Any

import msgspec

from vnxd.core import receipts
from vnxd.core.reasons import Code
from vnxd.ledger import lines

_ENVELOPE: dict[str, Any] = {
    "v": {"const": lines.VERSION},
    "seq": {"type": "integer", "minimum": 1},
    "timestamp": {"type": "string", "format": "date-time", "pattern": "Z$"},
    "event_type": {"type": "string"},
    "prev_hash": {"type": "string", "pattern": "^[0-9a-f]{64}$"},
}


def generate() -> dict[str, Any]:
    references, definitions = msgspec.json.schema_components(receipts.TYPES.values())
    for code in Code.__subclasses__():  # A later release may add a reason, so the list is open.
        listed = definitions[code.__name__]
        listed["anyOf"] = [{"enum": listed.pop("enum")}, {"type": "string"}]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "vnxd receipt",
        "description": "One line of the ledger. Ignore fields, event types and reasons that you do not know.",
        "type": "object",
        "properties": _ENVELOPE | {"host": {"type": "string"}},
        "required": list(_ENVELOPE),
        "allOf": [
            {"if": {"properties": {"event_type": {"const": name}}}, "then": reference}
            for name, reference in zip(receipts.TYPES, references, strict=True)
        ],
        "$defs": definitions,
    }


def render() -> str:
    """Format the schema with one line for each definition, which keeps its diffs readable."""
    schema = generate()
    cases = ",\n".join(f"    {json.dumps(case)}" for case in schema.pop("allOf"))
    definitions = ",\n".join(
        f'    "{name}": {json.dumps(each)}' for name, each in schema.pop("$defs").items()
    )
    head = json.dumps(schema, indent=2).removesuffix("\n}")
    return f'{head},\n  "allOf": [\n{cases}\n  ],\n  "$defs": {{\n{definitions}\n  }}\n}}\n'


if __name__ == "__main__":
    print(render(), end="")
