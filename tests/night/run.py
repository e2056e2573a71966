"""The night itself: real CLIs on a real library, a daemon that is killed, and the morning's answers."""

import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict

from tests.night import evidence
from tests.night.agents import Agents, advice
from tests.night.backlog import NEEDS_A_PERSON, waits_for
from tests.night.evidence import LANDED, Evidence, Request, Span
from tests.support import clis
from tests.support.api.quota import FIVE_HOUR
from tests.support.git import repository
from tests.support.project import PATIENCE_SECONDS, REPOSITORY

SOURCE = REPOSITORY / ".tools/inflection-0.5.1.tar.gz"
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
WORKERS = {"T1": "claude", "T2": "claude", "T3": "codex", "T4": "gemini"}
LIMIT_SECONDS = (20, 6)
"""One is longer than `failover_after`, and one is shorter."""


def settings(notes, park_after):
    agents = {name: {"provider": each} | clis.CLIS[each].settings for name, each in WORKERS.items()}
    agents["T3"]["args"] = ["-c", "features.default_mode_request_user_input=true"]
    note = f'echo "$began $(date +%s.%N) ${{VNXD_TERMINAL:--}} $VNXD_DISPATCH_ID" >> {notes}'
    tests = {
        "command": f"began=$(date +%s.%N); {PYTEST}; status=$?; {note}; exit $status",
        "protect": ["test_*.py", "conftest.py", "setup.cfg"],
    }
    return {
        "terminals": {name: {"agent": agent} for name, agent in agents.items()},
        "checks": {"tests": tests, "review": {"kind": "review"}},
        "dispatch": {"checks": ["tests"]},
        "land": {"auto": True},
        "rotation": {"hard_pct": 40},
        "asks": {"park_after": park_after},
        "scheduler": {"failover_after": "10s"},
        "limits": {"usage_backoff": "5s"},
    }


class Night:
    def __init__(self, project, tasks, park_after):
        self.project, self.tasks, self.park_after = project, tasks, park_after
        self._notes = project.scratch / "checks"
        self._outages, self._began = [], None
        self._agents = Agents(tasks, {"crash": self._kill_agent, "limit": self._use_up_quota})
        project.api.respond = self._agents.respond
        for provider in ("claude", "codex"):
            clis.subscribe(project, provider)
        subprocess.run(["tar", "--no-same-owner", "-xzf", SOURCE], cwd=project.scratch, check=True)
        (project.scratch / SOURCE.name.removesuffix(".tar.gz")).rename(project.root)
        project.configure(len(WORKERS), **settings(self._notes, park_after))
        self._notes.touch()
        repository(project.root, **{".gitignore": "__pycache__/\n"})

    def _kill_agent(self, task):
        """Kill it once its CLI has logged the earlier reply, so that only this request can be unlogged."""
        project, step = self.project, f"step 1 of {task.id},".encode()

        def logged():
            rows = (
                row for log in project.user.rglob("*.jsonl") for row in log.read_bytes().split(b"\n")[:-1]
            )
            # Claude Code notes the start of a call at once, and the reply that made it up to 0.15 s later.
            return any(step in row and b'"call-started"' not in row for row in rows)

        project.until(logged)
        project.agent(evidence.worker(project.api.serving.raw)).kill()

    def _use_up_quota(self, task):
        api, seconds = self.project.api, LIMIT_SECONDS[task.variant % 2]
        provider, now = api.serving.provider, time.time()
        if provider in api.quotas:
            seconds = api.quotas[provider].exhaust(FIVE_HOUR, seconds) - now
        else:
            api.exhausted.add(provider)
            threading.Timer(seconds, api.exhausted.discard, [provider]).start()
        self._outages.append(Span(now, now + seconds, provider))

    def work(self, kills, seed):
        """Queue the backlog, and kill the daemon as the work goes on, until only a person can do more."""
        project, dice = self.project, random.Random(seed)
        project.start().run("pause")
        for task in self.tasks.values():
            project.drop(task.id, task.text, **task.fields)
        project.receipt("dispatch_queued", len(self.tasks))
        project.run("resume")
        self._began = time.time()
        sound = {name for name in self.tasks if not waits_for(self.tasks, name)}
        for count in sorted(dice.sample(range(1, len(sound)), kills)):
            if not self._until(lambda count=count: self._agents.begun >= count):
                return
            time.sleep(dice.uniform(0, 2))  # So that the kill falls anywhere.
            killed_at = time.time()
            project.kill()
            time.sleep(dice.uniform(0, 2))  # The agents work on, unguarded.
            project.start(ready=False)
            self._outages.append(Span(killed_at, time.time()))
        stuck = {name for name, task in self.tasks.items() if task.kind in NEEDS_A_PERSON}
        self._until(lambda: self._at_rest() and sound <= self._landed() and stuck <= self._listed())

    def answer(self):
        """Do what a person would in the morning, until everything has landed."""

        def attend():
            if not self._at_rest():
                return False
            for ask in self._asks():
                self._answer(ask)
            for name in self._failed():
                if self.tasks[name].kind in NEEDS_A_PERSON:
                    self.project.run("retry", name, "-m", advice(name))
            return self._at_rest() and self._landed() == self.tasks.keys()

        self.project.run("resume")
        self._until(attend)

    def _answer(self, ask):
        name = ask["dispatch_id"]
        if self.tasks[name].kind == "cheat":
            self.project.run("retry", name, "-m", advice(name))
        else:
            words = {"permission": ["yes"], "question": ["2"]}.get(ask["kind"], ["-m", advice(name)])
            self.project.run("answer", ask["ask_id"], *words)

    def _until(self, condition):
        """Wait while anything still happens, and return whether it came true. If not, the judge says why."""
        last, since = None, None
        while not condition():
            assert self.project.daemon.poll() is None, self.project.log()
            now = len(self.project.api.exchanges), self._notes.stat().st_size
            last, since = now, since if now == last else time.monotonic()
            if time.monotonic() - since > PATIENCE_SECONDS:
                return False
            time.sleep(0.5)
        return True

    def _at_rest(self):
        status = self.project.status()
        working = any(each["state"] != "idle" for each in status["terminals"])
        return not working and all(it["state"] in ("queued", "held") for it in status["landing"]["queue"])

    def _landed(self):
        there = evidence.files(self.project.root, LANDED)
        return {name for name, task in self.tasks.items() if task.files[0] in there}

    def _asks(self):
        return json.loads(self.project.run("asks", "--json").stdout)

    def _failed(self):
        rows = json.loads(self.project.run("list", "--state", "failed", "--json").stdout)
        return {each["dispatch_id"] for each in rows}

    def _listed(self):
        return {each["dispatch_id"] for each in self._asks()} | self._failed()

    def evidence(self):
        """Gather what there is to judge. It pauses the fleet, so that the ledger and the API stand still."""
        project, spend = self.project, defaultdict(Counter)
        project.run("pause")
        self._until(project.at_rest)
        for row in project.receipts():
            if "token_usage" in row:
                spend[row.get("session_id")].update(row["token_usage"])
        notes = (line.split() for line in self._notes.read_text().splitlines())
        chats = evidence.gemini_chats(project.user)
        requests = [Request.of(each, chats) for each in project.api.exchanges]
        return Evidence(
            tasks=self.tasks,
            root=project.root,
            park_after=self.park_after,
            began=self._began,
            ended=time.time(),
            moves=evidence.moves(project.root),
            requests=sorted(requests, key=lambda each: each.at),
            checks=[Span(float(began), float(ended), *rest) for began, ended, *rest in notes],
            outages=list(self._outages),
            listed=self._listed(),
            spend=dict(spend),
        )
