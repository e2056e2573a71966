"""A person's own terminal: a private tmux in which a command runs, takes keys and can be looked at."""

import shutil
import subprocess
import sys


class Viewer:
    def __init__(self, socket, environment):
        self._command = [shutil.which("tmux"), "-u", "-f", "/dev/null", "-S", str(socket)]
        self._environment = environment

    def tmux(self, *arguments):
        command = [*self._command, *map(str, arguments)]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True, check=False)

    def vnxd(self, *arguments, size):
        """Run `vnxd` in a window of this size. When it ends, the screen shows its exit status."""
        shell = ("sh", "-c", '"$@"; echo "exit status $?"; exec cat', "sh")
        command = (*shell, sys.executable, "-m", "vnxd", *arguments)
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], *command).check_returncode()

    def screen(self, *, styled=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if styled else [])).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys).check_returncode()

    def close(self):
        self.tmux("kill-server")
