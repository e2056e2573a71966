"""The sections of a handover."""

import re

REQUIRED = ("Status", "Completed Work", "Remaining Tasks", "Files Modified", "Next Steps")
OPTIONAL = ("Decisions", "Open Decisions", "Known Issues", "Patterns Learned", "Context Not In Files")
LEARNED = ("Completed Work", "Files Modified", *OPTIONAL)
"""The sections that unrelated work may inherit. None of them tells it what to do next."""
FOOTER = "<!-- added by vnxd -->"

_NAMES = {name.lower(): name for name in (*REQUIRED, *OPTIONAL)}
_HEADING = re.compile(
    r"(?:(?P<hashes>#{1,6}) +(?:\*\*)?|\*\*)(?:\d+[.)] *)?\W*(?P<title>[A-Za-z][A-Za-z ]*)(?P<rest>.*)"
)


def body(handover: str) -> str:
    """Return a handover without what vnxd added to it."""
    return handover.partition(FOOTER)[0].strip()


def split(handover: str) -> dict[str, str]:
    """Return the text under each known heading, be it `## Status`, `## 1. status:` or `**Status**`."""
    found: dict[str, list[str]] = {}
    current: list[str] = []
    level, fenced = 0, False
    for line in body(handover).split("\n"):
        fenced ^= line.lstrip().startswith("```") and bool(found)
        heading = None if fenced else _HEADING.match(line.strip())
        depth = len(heading["hashes"] or "#######") if heading else 0
        if heading and (name := _NAMES.get(heading["title"].strip().lower())):
            current, level = found.setdefault(name, []), depth
            current.append(heading["rest"].strip("*: "))
        elif heading and heading["hashes"] and depth <= level:
            current = []
        else:
            current.append(line)
    return {name: "\n".join(lines).strip() for name, lines in found.items()}


def missing(handover: str) -> tuple[str, ...]:
    """List the sections that a handover lacks. One may be empty, but five empty ones are no handover."""
    found = split(handover)
    return tuple(name for name in REQUIRED if name not in found or not any(found.values()))


def learned(handover: str) -> str:
    found = split(handover)
    return "\n\n".join(f"## {name}\n{found[name]}" for name in LEARNED if found.get(name))
