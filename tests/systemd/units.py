"""The units under a real manager, for `make test-systemd`.

A boot is slow, so the tests share one machine and one project, in the order in which they stand.
"""

import json
import re

import pytest

from tests.support.project import REPOSITORY, steps, toml
from tests.systemd.machine import Machine

pytestmark = pytest.mark.timeout(1800)

SHOP = "/home/user/shop"
SETTINGS = {
    "fleet": {"workers": 1, "orchestrator": False, "workspace": "worktree"},
    "agent": {"provider": "demo"},
    "limits": {"start": "5m"},
    "alerts": {"command": "cat >> ~/alerts.log", "events": ["daemon"], "timeout": "2m"},
}
KILLED, GIVEN_UP = "The daemon was killed", "The daemon has given up"
BACK = "The daemon runs again, after an end that nobody asked for"
REQUEST = """python -I -S -c '
import http.client, sys
web = http.client.HTTPConnection("127.0.0.1", 8437)
web.request(*sys.argv[1:3], headers={"authorization": "Bearer " + sys.argv[3]})
reply = web.getresponse()
print(reply.status, reply.read().decode())'"""


class Shop(Machine):
    """The machine, with a project in it. Files are read as root, so that polling logs no user in."""

    seen_seq = seen_alerts = 0
    """How far the ledger and the alerts had come when the present test began."""

    def _lines(self, path):
        lines = self.root(f"[ ! -e {path} ] || cat {path}").split("\n")[:-1]
        return [json.loads(line) for line in lines if line.endswith("}") and "\0" not in line]

    def receipts(self, event=None, **fields):
        wanted = fields | ({"event_type": event} if event else {})
        rows = self._lines(f"{SHOP}/.vnxd/ledger/receipts.ndjson")
        return [row for row in rows if row["seq"] > self.seen_seq and wanted.items() <= row.items()]

    def receipt(self, event, **fields):
        return self.until(lambda: self.receipts(event, **fields))[0]

    def alerts(self):
        return [each["title"] for each in self._lines("/home/user/alerts.log")[self.seen_alerts :]]

    def unit(self, suffix=""):
        name = self.root("basename /home/user/.config/systemd/user/vnxd-*-tmux.service").strip()
        return name.replace("-tmux", suffix)

    def pid(self, suffix=""):
        return int(self.user(f"systemctl --user show --value -p MainPID {self.unit(suffix)}"))

    def agent(self):
        return int(self.user("tmux -N -S .vnxd/sockets/tmux display -p -t =T1: '#{pane_pid}'"))

    def steps_done(self, name):
        return self.root(f"cat {SHOP}/.vnxd/worktrees/T1/steps.log", None).count(f" of {name}")

    def begin(self, name, count):
        """Add a dispatch, and return once its agent is some way into it."""
        self.write(f".vnxd/queue/{name}.md", f"sim: steps={count} tokens=10 work=4 log=steps")
        self.until(lambda: self.steps_done(name) >= 2)

    def steps_on_branch(self, name):
        branch = self.receipt("dispatch_completed", dispatch_id=name)["branch"]
        return [line.split(",")[0] for line in self.user(f"git show {branch}:steps.log").splitlines()]

    def request(self, method, path):
        return self.user(f"{REQUEST} {method} /api/v1/{path} $(cat .vnxd/web-token)", None)


@pytest.fixture(scope="module")
def machine():
    made = Shop()
    try:
        made.boot()
        made.write("vnxd.toml", toml(SETTINGS))
        made.user(
            "git init -q -b main; git config user.name Test; git config user.email test@example.invalid;"
            "git add vnxd.toml; git commit -qm Start"
        )
        yield made
    finally:
        made.close()


@pytest.fixture
def vm(machine):
    machine.seen_seq = max((row["seq"] for row in machine.receipts()), default=machine.seen_seq)
    machine.seen_alerts += len(machine.alerts())
    yield machine
    keys = ("seq", "timestamp", "event_type", "dispatch_id", "reason", "detail")
    for row in machine.receipts():  # pytest shows this if the test has failed.
        print(*(row[key] for key in keys if key in row))
    print(machine.root("journalctl --no-pager --no-hostname -b -n 40 _UID=1000"))


def test_an_ordinary_user_installs_and_starts_it_with_one_command(vm):
    assert "has no systemd units" in vm.user("vnxd service status", 1)

    assert "vnxd is running" in vm.user("vnxd service install --now --web")

    print(shown := vm.user("vnxd service status"))
    assert shown.count("active (running)") == 3
    assert "Lingering is on" in shown
    assert vm.receipt("daemon_started")["pid"] == vm.pid()
    vm.receipt("session_started")


def test_the_agents_stay_in_the_tmux_unit_though_this_tmux_gives_each_pane_a_scope(vm):
    vm.user("tmux -L plain new-session -d cat")
    plain = vm.user("tmux -L plain display -p '#{pane_pid}'").strip()
    vm.until(lambda: "/tmux-spawn-" in vm.root(f"cat /proc/{plain}/cgroup"))
    vm.user("tmux -L plain kill-server")

    agent = vm.agent()
    assert vm.root(f"cat /proc/{agent}/cgroup").strip().endswith(vm.unit("-tmux"))
    assert "DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus\0" in vm.root(f"cat /proc/{agent}/environ")


def test_a_reload_a_restart_and_the_watchdog_leave_the_agent_at_its_work(vm):
    vm.begin("endless", 1000)
    agent, first = vm.agent(), vm.pid()

    vm.user(f"systemctl --user reload {vm.unit()}")
    vm.receipt("daemon_reloaded")
    assert vm.pid() == first

    vm.user(f"systemctl --user restart {vm.unit()}")
    second = vm.pid()
    assert vm.receipt("daemon_started")["pid"] == second
    assert [each["reason"] for each in vm.receipts("daemon_stopped")] == ["signal"]
    assert vm.alerts() == []

    vm.user(f"kill -STOP {second}")
    vm.until(lambda: BACK in vm.alerts())
    assert vm.alerts() == [KILLED, BACK]
    assert "Failed with result 'watchdog'" in vm.root("journalctl -b _UID=1000")
    assert vm.pid() not in (0, second)

    done = vm.steps_done("endless")
    vm.until(lambda: vm.steps_done("endless") > done)
    assert vm.agent() == agent
    assert not vm.receipts("dispatch_requeued")
    vm.user("vnxd cancel endless")
    vm.receipt("dispatch_cancelled")


def test_an_orderly_reboot_is_no_crash_and_the_dispatch_goes_on_with_nobody_logged_in(vm):
    vm.begin("rebooted", 10)

    vm.reboot()

    requeued = vm.receipt("dispatch_requeued")
    assert (requeued["reason"], requeued.get("interrupted", False)) == ("shutdown", False)
    vm.receipt("dispatch_completed")
    assert vm.root("loginctl list-sessions --no-legend") == ""
    assert vm.steps_on_branch("rebooted") == steps("rebooted", 10)
    assert not vm.receipts("terminal_crashed")
    assert vm.alerts() == []


def test_after_a_power_cut_the_dispatch_goes_on_and_you_are_told(vm):
    vm.begin("cut", 6)

    vm.cut_power()
    vm.boot()

    assert vm.receipt("dispatch_requeued")["interrupted"]
    handover = vm.root(f"cat {vm.receipt('handover_accepted')['handover_path']}")
    completed, _, remaining = handover.partition("## Remaining Tasks")
    assert "power cut" in remaining
    # The disk may have kept more of the agent's log than of its files, or less. This agent does not check.
    rest = [each for each in steps("cut", 6) if each not in completed]
    assert vm.steps_on_branch("cut") in [steps("cut", kept) + rest for kept in range(4)]
    assert vm.until(vm.alerts) == [BACK]
    vm.user("vnxd ledger verify")


def test_work_that_the_ledger_calls_complete_outlasts_a_power_cut_right_after(vm):
    vm.user("sync")
    vm.write(".vnxd/queue/fresh.md", "sim: steps=1 log=steps")
    commit = vm.receipt("dispatch_completed")["commit"]

    vm.cut_power()
    vm.boot()

    assert vm.user("git rev-parse vnxd/fresh").strip() == commit
    assert vm.steps_on_branch("fresh") == steps("fresh", 1)
    vm.user("git fsck")
    assert vm.until(vm.alerts) == [BACK]


def test_the_manuals_timer_adds_one_dispatch_a_day(vm):
    page = (REPOSITORY / "docs/systemd.md").read_text()
    for name, text in re.findall(r"```ini\n# (nightly-deps\.\w+)\n(.*?)```", page, re.S):
        vm.write(f"~/.config/systemd/user/{name}", text)
    vm.write("tasks/deps.md", "sim: steps=0")
    vm.user("mkdir -p ~/.local/bin; ln -s /opt/vnxd/bin/vnxd ~/.local/bin")
    vm.root("date -s '2040-01-01 01:59:00'")

    vm.user("systemctl --user enable --now nightly-deps.timer")

    vm.receipt("dispatch_completed", dispatch_id="deps-2040-01-01")
    vm.user("systemctl --user start nightly-deps.service", 1)
    assert len(vm.receipts("dispatch_queued")) == 1


def test_the_web_unit_acts_for_a_person_outlasts_the_daemon_and_logs_no_token(vm):
    assert vm.until(lambda: re.match(r"\d+", vm.request("GET", "status")))[0] == "200"
    assert vm.request("POST", "pause").startswith("20")
    assert vm.receipt("dispatching_paused")["actor"]["kind"] == "person"

    vm.user("vnxd stop")

    status, body = vm.request("GET", "status").split(" ", 1)
    assert (status, json.loads(body)["daemon"]["running"]) == ("200", False)
    web = vm.unit("-web")
    assert (
        vm.user(f"systemctl --user stop {web}; systemctl --user show -p Result {web}") == "Result=success\n"
    )
    journal = vm.root("journalctl -t vnxd-web")
    assert "signs you in" in journal
    assert not re.search(r"vnxd_web_|:8437/\S", journal)
    states = [unit["state"] for unit in json.loads(vm.user("vnxd service status --json", 3))["units"]]
    assert states == ["inactive", "active", "inactive"]


def test_a_start_that_is_refused_calls_once_and_succeeds_by_itself_once_that_is_mended(vm):
    vm.write("vnxd.toml", toml(SETTINGS | {"rules": {"files": ["RULES.md"]}}))

    vm.user(f"systemctl --user restart {vm.unit()}", 1)
    vm.until(lambda: vm.root("journalctl -b -t vnxd").count("cannot find the rule file") >= 2)
    vm.write("RULES.md", "Be brief.")

    vm.until(lambda: BACK in vm.alerts())
    assert vm.alerts() == [GIVEN_UP, BACK]


def test_uninstalling_leaves_no_unit_and_no_agent(vm):
    agent = vm.agent()

    vm.user("vnxd service uninstall")

    assert vm.root("find /home/user/.config/systemd -name 'vnxd-*'") == ""
    assert vm.user("systemctl --user list-units --all --no-legend 'vnxd-*'") == ""
    vm.root(f"[ ! -e /proc/{agent} ]")
    assert vm.receipts()[-1]["event_type"] == "daemon_stopped"
    assert vm.alerts() == []
