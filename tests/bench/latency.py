"""How long the real Claude Code is kept waiting. Each span ends when the scripted API gets the prompt."""

import itertools
import statistics
import subprocess
import time
from datetime import datetime

from tests.bench.measure import Row, medians, ms, project
from vnxd.host import control

MARGIN_SECONDS = 0.2
REST_SECONDS = 1.5
"""So that each span begins with an agent that is at rest."""
PROMPT = "\n".join(["A line of a prompt, which is about as long as one of vnxd's own."] * 12)
_numbers = itertools.count()


def asked(fleet, words):
    return fleet.until(lambda: fleet.api.prompts(words))[0].at


class Bare:
    """The same CLI in a tmux of its own, with no hooks and no daemon."""

    def __init__(self, fleet):
        self._fleet = fleet
        self._command = ["claude", "--model", fleet.cli.settings["model"]]
        self._tmux("new-session", "-d", "-x", "160", "-y", "48", *self._command)

    def _tmux(self, *arguments, text=None):
        command = ["tmux", "-u", "-S", self._fleet.scratch / "bare", *arguments]
        options = {"env": self._fleet.env, "cwd": self._fleet.root, "capture_output": True, "text": True}
        return subprocess.run(command, input=text, check=True, **options).stdout

    def _send(self):
        mark = f"bare-{next(_numbers)}."
        keys = ("load-buffer", "-", ";", "paste-buffer", "-p", "-d", ";", "send-keys", "Enter")
        self._tmux(*keys, text=f"{mark} sim: steps=0 pace=0\n{PROMPT}")
        return asked(self._fleet, mark)

    def ready(self):
        while "❯" not in self._tmux("capture-pane", "-p"):
            time.sleep(0.01)

    def paste(self):
        time.sleep(REST_SECONDS)
        began = time.time()
        return self._send() - began

    def respawn(self):
        time.sleep(REST_SECONDS)
        began = time.time()
        self._tmux("respawn-pane", "-k", *self._command)
        self.ready()
        return self._send() - began

    def close(self):
        self._tmux("kill-server")


def drop(fleet):
    name = f"job-{next(_numbers)}"
    fleet.drop(name, "sim: steps=0 pace=0")
    return name


def dropped(fleet):
    time.sleep(REST_SECONDS)
    began, name = time.time(), drop(fleet)
    at = asked(fleet, f"dispatch {name}]")
    fleet.receipt("dispatch_completed", dispatch_id=name)
    return at - began


def between_turns(fleet):
    """Time the gap between two dispatches' requests. The model answers at once, so a turn takes no time."""
    time.sleep(REST_SECONDS)
    first, second = drop(fleet), drop(fleet)
    fleet.receipt("dispatch_completed", dispatch_id=second)
    return asked(fleet, f"dispatch {second}]") - asked(fleet, f"dispatch {first}]")


def rotated(fleet):
    dropped(fleet)
    count = len(fleet.receipts("rotation_completed")) + 1
    control.ask(fleet.home, "rotate", "T1")
    fleet.receipt("rotation_completed", count)
    accepted = datetime.fromisoformat(fleet.receipt("handover_accepted", count)["timestamp"]).timestamp()
    return next(each.at for each in fleet.api.prompts("bootstrap") if each.at > accepted) - accepted


def rows():
    with project("claude") as fleet:
        fleet.start(1)
        bare = Bare(fleet)
        try:
            bare.ready()
            paste, idle, busy = medians(11, bare.paste, lambda: dropped(fleet), lambda: between_turns(fleet))
            floor, respawned = medians(7, bare.respawn, lambda: rotated(fleet))
            fleet.configure(1, rotation={"method": "clear"})
            fleet.run("reload")
            cleared = statistics.median(rotated(fleet) for _ in range(7))
            fleet.configure(1, prices={"claude": {"input": 3, "output": 15}})
            fleet.run("reload")
            rotated(fleet)
            priced = statistics.median(between_turns(fleet) for _ in range(11))
        finally:
            bare.close()
    for work, seconds in (
        ("File dropped, to the idle agent's request", idle),
        ("Turn ended, to the next dispatch's request", busy),
        ("The same with the model under `[prices]`", priced),
    ):
        figure, holds = f"{ms(seconds)} (+{ms(seconds - paste)})", seconds <= paste + MARGIN_SECONDS
        yield Row(work, figure, f"a bare paste {ms(paste)}", "+200 ms", holds)
    for method, seconds, limit in (("respawn", respawned, 1.5), ("clear", cleared, 1.5 / 2)):
        work, figure = (
            f"Handover accepted, to the fresh session's request, by `{method}`",
            f"{ms(seconds)} ({seconds / floor:.2f}×)",
        )
        yield Row(work, figure, f"a bare respawn {ms(floor)}", f"{limit}×", seconds <= limit * floor)
