"""`python -m vnxd.sim.agent`, as `provider = "demo"` runs it."""

import argparse
import json
import os
import signal
import sys
import threading
from pathlib import Path

from vnxd.sim.agent.engine import Engine
from vnxd.sim.agent.records import Records
from vnxd.sim.agent.tui import Tui


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--settings", type=Path, required=True)
    parser.add_argument("--model", default="simulated")
    parser.add_argument("--window", type=int, default=200_000)
    parser.add_argument(
        "--lag", type=float, default=1.0, help="scales the transcript's and status line's delays"
    )
    parser.add_argument("--trust-file", type=Path, help="show a trust dialog unless this file exists")
    parser.add_argument("--permission-mode")
    parser.add_argument("--print", action="store_true", help="be headless")
    options, _ = parser.parse_known_args()
    records = Records(json.loads(options.settings.read_text()), options.model, options.window, options.lag)
    if options.print:
        headless(records)
    else:
        interactive(records, options)


def headless(records: Records) -> None:
    def show(line: str) -> None:
        print(json.dumps({"type": "assistant", "message": {"content": [{"text": line}]}}), flush=True)

    engine = Engine(records, show, None)
    records.begin("startup")
    threading.Thread(target=engine.run, daemon=True).start()
    for row in map(json.loads, sys.stdin):
        if row["type"] == "user":
            engine.submit(row["message"]["content"])


def interactive(records: Records, options: argparse.Namespace) -> None:
    tui = Tui("vnxd's simulated agent: no model, no network")
    engine = Engine(records, tui.show, tui.ask, asks=options.permission_mode != "dontAsk")

    def leave(status: int) -> None:
        records.close()
        os._exit(status)

    def work() -> None:
        if options.trust_file and not options.trust_file.exists():
            if not tui.confirm("Trust this folder?"):
                leave(1)
            options.trust_file.touch()
        tui.draw()
        records.begin("startup")
        engine.run()

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: leave(0))
    signal.signal(signal.SIGWINCH, lambda *_: threading.Thread(target=tui.draw).start())
    threading.Thread(target=work, daemon=True).start()
    try:
        tui.read_keys(
            lambda prompt: leave(0) if prompt in ("/exit", "exit") else engine.submit(prompt),
            engine.escape.set,
        )
    finally:
        leave(0)


main()
