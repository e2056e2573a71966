"""A Debian in qemu, with no network. Whatever the tests do to systemd, or to the power, they do in there."""

import json
import shlex
import subprocess
import time

from tests.support.project import REPOSITORY

IMAGES = REPOSITORY / ".tools/vm"
PATIENCE_SECONDS = 600
# The emulated CPU is slow, so the boot gets more time than it would. The user's manager keeps its defaults.
KERNEL_OPTIONS = (
    "root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.default_timeout_start_sec=600"
    " systemd.mask=serial-getty@ttyS0.service systemd.mask=getty.target systemd.mask=timers.target"
)
USER_PATH = "/opt/new-tmux/usr/bin:/opt/vnxd/bin:/usr/bin:/bin"


class Machine:
    def __init__(self):
        self.disk, self.console = IMAGES / "running.disk", IMAGES / "console.log"
        subprocess.run(["cp", "--sparse=always", IMAGES / "disk", self.disk], check=True)
        self.log = IMAGES / "commands.log"
        self.log.write_text("")
        self.qemu = None

    def boot(self):
        command = [
            *("qemu-system-x86_64", "-accel", "tcg", "-smp", "1", "-m", "1536", "-nic", "none"),
            *("-nodefaults", "-display", "none", "-no-reboot", "-serial", f"file:{self.console}"),
            *("-kernel", IMAGES / "kernel", "-initrd", IMAGES / "initrd", "-append", KERNEL_OPTIONS),
            *("-drive", f"file={self.disk},format=raw,if=virtio"),
            *("-drive", f"file={IMAGES / 'python.disk'},format=raw,if=virtio,readonly=on"),
            *("-device", "virtio-serial", "-chardev", "stdio,id=commands,signal=off"),
            *("-device", "virtserialport,chardev=commands"),
        ]
        self.qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.qemu.stdout.readline() == '"ready"\n', self.console.read_text()

    def cut_power(self):
        self.qemu.kill()
        self.qemu.communicate()

    def reboot(self):
        self._send(["systemctl", "reboot"])
        self.qemu.stdout.read()
        self.qemu.communicate()
        self.boot()

    def close(self):
        self.cut_power()
        self.disk.unlink()

    def _note(self, words):
        with self.log.open("a") as log:
            print(time.strftime("%T"), words, file=log)

    def _send(self, command):
        print(json.dumps(command), file=self.qemu.stdin, flush=True)

    def _run(self, command, expect):
        self._send(command)
        status, out, err = json.loads(self.qemu.stdout.readline())
        self._note(f"{command[-1]}\n  exit {status}: {(out + err)[-1500:]}")
        assert expect is None or status == expect, f"{command[-1]} exited with {status}\n{out}{err}"
        return out + err

    def root(self, script, expect=0):
        """Run a script as root. It logs nobody in, so it starts no user's manager."""
        return self._run(["sh", "-ec", script], expect)

    def user(self, script, expect=0):
        """Log in as the ordinary user, and run a script in the project."""
        script = f"set -e; export PATH={USER_PATH}; mkdir -p shop; cd shop; {script}"
        return self._run(["runuser", "--login", "user", "--shell", "/bin/sh", "--command", script], expect)

    def write(self, path, text):
        self.user(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} > {path}")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(2)
        return found
