"""`vnxd rot` against merely decoding the same lines, and its memory on a very long log."""

import json
import random
import tempfile
import time
from pathlib import Path

from tests.bench.measure import VNXD, Row, ms, usage_of
from tests.support.talk import ClaudeLog

SHAPES = {"small calls": 3, "mixed": 60, "large outputs": 400}
"""The mean lines of an output."""


def write(path, megabytes, mean_lines):
    """One session that is never compacted, so that every entry has to be judged."""
    dice, log = random.Random(1), ClaudeLog()
    words = [f"{dice.choice(['get', 'order', 'parse', 'total'])}_{number:x}" for number in range(30_000)]
    pool = [" ".join(dice.choices(words, k=4)) for _ in range(20_000)]

    def text(start):
        return "\n".join(pool[start % 19_000 :][: 1 + start % (2 * mean_lines)])

    with path.open("wb") as file:
        for number in range(10**9):
            start, tokens = dice.randrange(10**6), 20_000 + number * mean_lines * 12
            source = {"file_path": f"/repo/m{start % 3000}.py"}
            content = text(start % 3000 * 331)
            name, given, output = dice.choice(
                [
                    ("Read", source, content),
                    ("Bash", {"command": f"cd /repo && pytest -q tests/t{start}.py | tail"}, text(start)),
                    ("Bash", {"command": f"grep -rn {words[start % 9000]} src"}, text(start)),
                    (
                        "Edit",
                        source | {"old_string": content[:200], "new_string": text(start)[:900]},
                        "Edited.",
                    ),
                ]
            )
            log.answer(f"Next, {pool[start % 500]}.", tokens)
            log.call(name, given, output)
            log.attach("total_tokens_reminder", f"<system-reminder>{number} tokens left</system-reminder>")
            for row in log.rows:
                row |= {key: f"{number}-{row[key]}" for key in ("uuid", "parentUuid")}
            file.write(bytes(log))
            log.rows.clear()
            if file.tell() >= megabytes * 10**6:
                return


def best(work):
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def decode(path):
    with path.open("rb") as file:
        for line in file:
            json.loads(line)


def command(path):
    """Its seconds of processor time, and its peak memory in MB."""
    return usage_of([VNXD, "rot", "--json", path], env={"HOME": str(path.parent)})[2:]


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "session.jsonl")
        for shape, mean_lines in SHAPES.items():
            write(path, 50, mean_lines)
            floor, seconds = best(lambda: decode(path)), min(command(path)[0] for _ in range(3))
            figure, holds = f"{ms(seconds)} ({seconds / floor:.1f}×)", seconds < 10 * floor
            yield Row(f"`vnxd rot` on 50 MB, {shape}", figure, f"`json` {ms(floor)}", "10×", holds)
            write(path, 500, mean_lines)
            megabytes = command(path)[1]
            yield Row("Its peak memory on 500 MB", f"{megabytes:.0f} MB", "", "300 MB", megabytes < 300)
