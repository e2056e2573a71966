"""`python -m tests.bench.handovers DIRECTORY`: what the fallback handover keeps of the real logs in it.

What each should hold is read from the raw lines, and not by vnxd's own readers.
"""

import json
import re
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path

from vnxd.agents.transcripts.source import NoTranscript, Source
from vnxd.host.paths import Home
from vnxd.prompts import handover, sections

PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.M)
RESULT = re.compile(rb'(?<!\\)"type": ?"(tool_result|function_call_output)"')
NO_REMAINING = ("- Not recorded", "- None is recorded", "- The agent kept no list")


def rows(path):
    for line in path.read_bytes().splitlines():
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict) and not row.get("isSidechain"):
            yield row


def expected(path):
    """Return a log's prompts, its latest summary, and the files of the patches that Codex applied."""
    prompts, summary, patches, patched = [], "", {}, set()
    for row in rows(path):
        payload, content = row.get("payload") or {}, (row.get("message") or {}).get("content") or ""
        said = content if isinstance(content, str) else "\n".join(each.get("text", "") for each in content)
        if row.get("isCompactSummary"):
            summary = said
        elif row.get("type") == "user" and not row.get("isMeta"):
            prompts += [said] if said.strip() and not said.lstrip().startswith(("<", "[Request")) else []
        elif payload.get("type") == "user_message":
            prompts.append(payload["message"])
        elif payload.get("name") == "apply_patch":
            patches[payload["call_id"]] = PATCHED.findall(payload.get("input") or "")
        elif "Success. Updated" in str(payload.get("output"))[:200]:
            patched.update(patches.get(payload["call_id"], ()))
    return prompts, summary, patched


def holds(found, words):
    """Return whether a handover has a text whole, but for white space and the marks of quotation."""
    return re.sub(r"[\s>]", "", words) in found


def count(path, home, counts):
    text = handover.rebuild(Source(path), home, home.root)
    prompts, summary, patched = expected(path)
    found, bare = sections.split(text), re.sub(r"[\s>]", "", text)
    task = found["Status"].partition("was asked:\n")[2]
    lacking = [each for each in prompts if not holds(bare, each)]
    counts.update(
        {
            "sessions": 1,
            "a command alone is the task": bool(re.match(r"> (<command-|/[\w:-]+\Z)", task)),
            "first prompt cut in silence": prompts[:1] == lacking[:1] != [] and "eft out" not in text,
            "prompts": len(prompts),
            "prompts given whole": len(prompts) - len(lacking),
            "sessions with a summary": bool(summary),
            "summary given whole": bool(summary) and holds(bare, summary),
            "files that Codex patched": len(patched),
            "patched files listed": sum(
                each.removeprefix("./") in found["Files Modified"] for each in patched
            ),
            "no remaining task": found["Remaining Tasks"].startswith(NO_REMAINING),
            "of those, the agent had the last word": found["Remaining Tasks"].startswith(NO_REMAINING[1]),
        }
    )
    if remaining := after_a_crash(path, home):
        counts.update({"crashes": 1, "no remaining task after a crash": remaining.startswith(NO_REMAINING)})
    return len(text)


def after_a_crash(path, home):
    """Return the remaining tasks of a log that is cut after its middle tool result."""
    lines = path.read_bytes().splitlines(keepends=True)
    results = [at for at, line in enumerate(lines) if RESULT.search(line)]
    if not results:
        return None
    cut = Source(b"".join(lines[: results[len(results) // 2] + 1]))
    return sections.split(handover.rebuild(cut, home, home.root))["Remaining Tasks"]


if __name__ == "__main__":
    counts, sizes = Counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        for log in sorted(each for each in Path(sys.argv[1]).rglob("*") if each.is_file()):
            try:
                sizes.append(count(log, Home(Path(scratch, "home"), Path(scratch)), counts))
            except NoTranscript:
                counts["refused"] += 1
    for name, number in counts.items():
        print(f"{name}: {number:,}")
    print(f"characters: median {statistics.median(sizes):,.0f}, most {max(sizes):,}")
