"""How often real sessions would be taken for loops: `python -m tests.bench.loops [-v] DIRECTORY...`.

Each directory is a row. A log does not show the files, so they count as unchanged, which can only add alarms.
"""

import sys
from collections import Counter
from pathlib import Path

from vnxd.agents.transcripts import trace
from vnxd.agents.transcripts.repetition import RepetitionFinder
from vnxd.agents.transcripts.source import NoTranscript, Source
from vnxd.core.dispatch import loops
from vnxd.settings import Settings

STEPS = ("told", "rotated", "held")
MOST_TOLD = 0.01


def replay(events, repeats):
    """Return a session's calls, the steps that it would have met, and its longest run of repeats.

    The agent never heard the note, and no step resets, so each further run of repeats is a further step.
    """
    finder, steps, stepped_at, longest = RepetitionFinder(), [], 0, 0
    for event in events:
        finder.take(event)
        if isinstance(event, trace.Returned) and (repetition := finder.history().repetition):
            longest = max(longest, repetition.count)
            if min(repetition.count, finder.finished - stepped_at) >= loops.calls_needed(repetition, repeats):
                steps.append(loops.describe(repetition))
                stepped_at = finder.finished
    return finder.finished, steps, longest


def measure(directory, verbose):
    row, repeats = Counter(), Settings().loops.repeats
    for path in sorted(directory.rglob("*.jsonl")):
        try:
            source = Source(path)
            calls, steps, longest = replay(source, repeats)
        except NoTranscript:
            row["unreadable"] += 1
            continue
        row.update(
            {"sessions": 1, source.tracer.name: 1, "calls": calls}, **dict.fromkeys(STEPS[: len(steps)], 1)
        )
        row["longest run"] = max(row["longest run"], longest)
        if verbose and steps:
            print(f"  {path.name}: {steps[0][:300]!r}")
    return row


def main(arguments):
    directories = [Path(each) for each in arguments if each != "-v"]
    if not directories:
        sys.exit(__doc__)
    columns, total = (
        ("sessions", "claude", "codex", "gemini", "unreadable", "calls", *STEPS, "longest run"),
        Counter(),
    )
    print("| Directory |", " | ".join(columns), "|")
    for directory in directories:
        total += (row := measure(directory, "-v" in arguments))
        print(f"| {directory.name} |", " | ".join(f"{row[each]:,}" for each in columns), "|", flush=True)
    return not total["sessions"] or total["told"] > MOST_TOLD * total["sessions"] or total["held"] > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
