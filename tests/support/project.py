"""A project as a user has it, in which the real `vnxd` command runs with a scratch user."""

import contextlib
import fcntl
import json
import os
import pty
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections import Counter
from pathlib import Path

import anyio
import psutil
import tomli_w

from tests.support import clis
from tests.support.api import ScriptedApi
from vnxd import agents
from vnxd.agents.live.requests import DEAF_SECONDS
from vnxd.daemon import orphans
from vnxd.host import control, files, paths

REPOSITORY = Path(__file__).parents[2]
ONE_ROTATION = "steps=5 tokens=21000 pace=0.5 log=steps"
"""With `hard_pct = 40` the fourth call is denied, or the fifth if the figures trail, and the rest fits."""
PATIENCE_SECONDS = int(os.environ.get("PATIENCE_SECONDS", "120"))
PRESS_AGAIN_SECONDS = 15


def toml(tables):
    return tomli_w.dumps(tables)


def merged(base, extra):
    both = {key for key in base.keys() & extra.keys() if isinstance(base[key], dict)}
    return base | extra | {key: merged(base[key], extra[key]) for key in both}


class Project:
    def __init__(self, provider, *others, name="project", under=None):
        self.provider, self.cli = provider, clis.CLIS[provider]
        self.scratch = Path(tempfile.mkdtemp(prefix="vnxd-", dir=under)).resolve()
        self.root = self.scratch / name
        self.user = self.scratch / "user"
        self.claude_dir = self.user / ".claude"
        for directory in (self.root, self.claude_dir, self.scratch / "run", self.scratch / "bin"):
            directory.mkdir(mode=0o700, parents=True)
        for tool in ("tmux", "git"):
            (self.scratch / "bin" / tool).symlink_to(shutil.which(tool))
        self.env = {
            "PATH": f"{self.scratch}/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "HOME": str(self.user),
            "XDG_STATE_HOME": str(self.scratch / "state"),
            "XDG_RUNTIME_DIR": str(self.scratch / "run"),
        }
        self.api = None if provider == "demo" else ScriptedApi()
        self.command = [sys.executable, "-m", "vnxd"]
        self.daemon = None
        self._children = []
        for each in (provider, *others) if self.api else ():
            clis.install(self, each)

    def configure(self, workers=1, **tables):
        """One worker on a 200k model, unless the test says otherwise."""
        agent = {"provider": self.provider} | self.cli.settings
        base = {"fleet": {"workers": workers, "orchestrator": False}, "agent": agent}
        (self.root / "vnxd.toml").write_text(toml(merged(base, tables)))

    @property
    def home(self):
        return paths.Home((self.root / ".vnxd").resolve(), self.root)

    def spawn(self, *arguments, **options):
        command = [*self.command, *map(str, arguments)]
        return self.own(subprocess.Popen(command, **{"cwd": self.root, "env": self.env} | options))

    def own(self, process):
        self._children.append(process)
        return process

    def run(self, *arguments, expect=0, input="", directory=None):
        command = [*self.command, *map(str, arguments)]
        options = {
            "cwd": directory or self.root,
            "env": self.env,
            "input": input,
            "timeout": PATIENCE_SECONDS,
        }
        try:
            done = subprocess.run(command, **options, capture_output=True, text=True, check=False)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"vnxd {arguments} did not return\n{self.story()}") from None
        assert expect is None or done.returncode == expect, f"{done}\n{self.story()}"
        return done

    def start(self, workers=None, ready=True, **tables):
        if workers is not None or tables:
            self.configure(1 if workers is None else workers, **tables)
        with (self.scratch / "daemon.log").open("ab") as log:
            self.daemon = self.spawn("start", stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.until(self._answers)
        if ready:
            self.until(lambda: all(each["state"] == "idle" for each in self.status()["terminals"]))
        return self

    def _answers(self):
        assert self.daemon.poll() is None, self.log()
        try:
            return self.status()["daemon"]["pid"] == self.daemon.pid
        except control.NotRunning:
            return False

    def at_rest(self):
        terminals = self.status()["terminals"]
        return all(each["state"] == "idle" and not each["rotation_due"] for each in terminals)

    def settle(self):
        """Wait until no agent will make another request. Unpaused, an idle one may yet be rotated early."""
        self.run("pause")
        self.until(self.at_rest)

    def sit_at(self, name="T1"):
        """Attach as a person does. What is written to the returned file is typed."""
        keyboard, terminal = pty.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 49, 160, 0, 0))
        self.spawn("attach", name, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True)
        os.close(terminal)

        def drain():
            with contextlib.suppress(OSError):
                while os.read(keyboard, 65536):
                    pass
            os.close(keyboard)

        threading.Thread(target=drain, daemon=True).start()
        self.until(lambda: name in self.tmux("list-clients", "-F", "#{client_session}"))
        return lambda keys: os.write(keyboard, keys.encode())

    def kill(self):
        self.daemon.send_signal(signal.SIGKILL)
        self.daemon.wait()

    def log(self):
        path = self.scratch / "daemon.log"
        return path.read_text() if path.exists() else ""

    def status(self):
        return control.ask(self.home, "status")

    def terminal(self, name="T1"):
        return next(each for each in self.status()["terminals"] if each["name"] == name)

    def drop(self, name, text, **fields):
        header = "".join(f"{key}: {value}\n" for key, value in fields.items())
        (self.root / ".vnxd/queue" / f"{name}.md").write_text(
            f"---\n{header}---\n{text}\n" if fields else text
        )

    def receipts(self, event=None, **fields):
        rows = []
        for line in self.home.ledger.read_bytes().split(b"\n")[:-1] if self.home.ledger.exists() else ():
            if line.endswith(b'"}') and b'"prev_hash"' in line:
                rows.append(json.loads(line))
        wanted = fields | ({"event_type": event} if event else {})
        return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]

    def events(self, **fields):
        return [row["event_type"] for row in self.receipts(**fields)]

    def receipt(self, event, count=1, **fields):
        """Wait for the `count`th such receipt."""
        return self.until(lambda: self.receipts(event, **fields)[count - 1 : count])[0]

    def finish(self, name, text, **fields):
        self.drop(name, text, **fields)
        return self.receipt(None, dispatch_id=name, final=True)

    def gate(self, after=0):
        """Return the `sim:` words that keep a model from answering after so many steps, until `open_gate`."""
        (self.scratch / "closed").touch()
        return f"gate={self.scratch}/closed after={after}"

    def open_gate(self):
        (self.scratch / "closed").unlink(missing_ok=True)

    def slow_to_answer(self, results, words):
        """Delay the reply to the `results`th tool result until `words` are in a request or a hook's reply."""
        respond = self.api.respond

        def posted():
            return any(words in files.read_text(each) for each in self.home.run.glob("*/*/verdict.*"))

        def patiently(messages):
            if sum(each.kind == "result" for each in messages) == results:
                self.until(lambda: words in json.dumps(self.api.request) or posted())
            return respond(messages)

        self.api.respond = patiently

    def spent(self):
        total = Counter()
        for row in self.receipts():
            total.update(row.get("token_usage", {}))
        return dict(total)

    def steps(self, log="steps"):
        path = self.root / f"{log}.log"
        return [line.split(",")[0] for line in path.read_text().splitlines()] if path.exists() else []

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-N", "-S", self.home.tmux_socket, *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, check=False).stdout

    def screen(self, name="T1"):
        return self.tmux("capture-pane", "-p", "-t", f"={name}:")

    def keys(self, *keys, name="T1"):
        self.tmux("send-keys", "-t", f"={name}:", *keys)

    def _read_screen(self, name):
        styled = self.tmux("capture-pane", "-p", "-e", "-t", f"={name}:")
        return agents.get(self.terminal(name)["provider"]).read_screen(styled)

    def draft(self, name="T1"):
        return self._read_screen(name).draft or ""

    def choose(self, key, taken, name="T1"):
        """Press a key at a dialog, as a person would, and return what `taken` then gives.

        A CLI ignores keys in a dialog's first moments, and nothing shows when those are over.
        """
        due = None

        def press_when_due():
            nonlocal due
            if self._read_screen(name).draft is not None:  # The input box, and so no dialog.
                due = None
            elif due is None:
                due = time.monotonic() + DEAF_SECONDS
            elif time.monotonic() >= due and not taken():
                self.keys(key, name=name)
                due = time.monotonic() + PRESS_AGAIN_SECONDS

        return self.until(lambda: taken() or press_when_due())

    def dismiss(self, words, name="T1"):
        """Press Escape at the dialog that has these words."""
        self.until(lambda: words in self.screen(name))
        self.choose("Escape", lambda: words not in self.screen(name), name)

    def type(self, text, name="T1"):
        """Type a line and submit it, as a person would, and wait until the box has given it up.

        A busy Gemini may drop an Enter, but it submits the line twice if it reads two together.
        """
        self.keys("-l", text, name=name)
        self.until(lambda: text[-20:] in self.draft(name))
        if self.terminal(name)["provider"] in ("codex", "gemini"):
            self.keys("End", name=name)  # Else it takes quick typing for a paste, and Enter for a part of it.
        due = time.monotonic()

        def press_when_due():
            nonlocal due
            if time.monotonic() >= due:
                self.keys("Enter", name=name)
                due = time.monotonic() + PRESS_AGAIN_SECONDS

        press_when_due()
        self.until(lambda: text[-20:] not in self.draft(name) or press_when_due())

    def agent(self, name="T1"):
        return psutil.Process(int(self.tmux("display", "-p", "-t", f"={name}:", "#{pane_pid}")))

    def until(self, condition, seconds=PATIENCE_SECONDS):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, f"waited in vain\n{self.story()}"
            assert "Traceback" not in self.log(), self.log()
            time.sleep(0.1)
        return found

    def story(self):
        keys = ("seq", "event_type", "terminal", "dispatch_id", "reason", "context_tokens", "detail")
        ledger = "\n".join(
            " ".join(str(row[key]) for key in keys if key in row) for row in self.receipts()[-60:]
        )
        screen = "\n".join(line for line in self.screen().splitlines() if line.strip(" ─"))
        return f"{ledger}\n--- log\n{self.log()[-3000:]}\n--- T1\n{screen}"

    def _end_agents(self):
        """End the agents. Only a live daemon gets `vnxd stop --terminals`, which takes a Python start-up."""
        with contextlib.suppress(control.NotRunning):
            self.status()
            self.run("stop", "--terminals", expect=None)
        anyio.run(orphans.end, self.home)

    def close(self):
        try:
            for child in self._children:
                child.kill()
                child.communicate()
            if (self.root / ".vnxd").exists():
                self._end_agents()
                self.tmux("kill-server")
                shutil.rmtree(self.home.sockets, ignore_errors=True)
            assert "Traceback" not in self.log(), self.log()
        finally:
            if self.api:
                self.api.close()
            shutil.rmtree(self.scratch, ignore_errors=True)


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def commands_under(process):
    """Map each descendant to its command line. One that ends meanwhile, as a hook does, is left out."""
    found = {}
    for each in process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found[each] = each.cmdline()
    return {each: words for each, words in found.items() if words}


def is_sleeping(process):
    return any(words[0] == "sleep" for words in commands_under(process).values())


def signal_all(processes, number):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.send_signal(number)


def steps(name, count):
    return [f"step {number} of {name}" for number in range(1, count + 1)]
