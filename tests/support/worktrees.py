"""A worker's worktree, driven as the daemon drives it."""

import subprocess

from tests.support.git import commit, git, repository
from vnxd.core.effects import CommitWorkspace, PrepareWorkspace
from vnxd.core.receipts import Predecessor
from vnxd.daemon import workspace_mode
from vnxd.host.paths import Home
from vnxd.host.worktrees.worktree import Worktree
from vnxd.settings import Settings

SUBMODULES = "git submodule update --init --recursive"


class Worker(Worktree):
    def begin(self, dispatch_id, *after, **fields):
        predecessors = tuple(
            Predecessor(name=name, state="completed", branch=f"vnxd/{name}") for name in after
        )
        job = {"branch": None, "base_commit": None, "conflicted": False, "ref": 7} | fields
        self.prepared = self.prepare(
            PrepareWorkspace(terminal="T", dispatch_id=dispatch_id, predecessors=predecessors, **job)
        )
        return self.prepared

    def resume(self, began, **fields):
        name = began.branch.removeprefix("vnxd/")
        return self.begin(name, branch=began.branch, base_commit=began.base_commit, **fields)

    def end(self, **fields):
        place = {"branch": self.prepared.branch, "base_commit": self.prepared.base_commit}
        place["dispatch_id"] = self.prepared.branch.removeprefix("vnxd/")
        return self.commit(CommitWorkspace(terminal="T", launch=1, **place, **fields))

    def do(self, dispatch_id, *after, **files):
        self.begin(dispatch_id, *after)
        for name, content in files.items():
            (self.path / name).write_text(content)
        return self.end()

    def sh(self, script):
        """Run a script as the agent would."""
        return shell(self.path, script)

    def run(self, dispatch_id, script, *after, **fields):
        self.begin(dispatch_id, *after, **fields)
        self.sh(script)
        return self.end()

    def command(self, script, *, setting_up=False):
        """Run a script as a check, or as the set-up."""
        self.ensure()
        self.before_command(setting_up=setting_up)
        self.sh(script)
        self.after_command()
        if setting_up:
            self.set_up_stamp.write_text(script)

    def changed(self):
        """The paths in which the last dispatch's branch differs from its base."""
        span = f"{self.prepared.base_commit}..{self.prepared.branch}"
        return sorted(filter(None, git(self._repository, "diff", "-z", "--name-only", span).split("\0")))


def shell(directory, script):
    options = "-c user.name=Test -c user.email=test@example.invalid -c protocol.file.allow=always"
    command = ["sh", "-ec", f'git() {{ command git {options} "$@"; }}\n{script}']
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done
    return done.stdout.strip()


def add_submodule(project, name="lib"):
    """Commit a new submodule to the project, and return the repository that it is cloned from."""
    upstream = repository(project.with_name(f"{name}-upstream"), code="1\n")
    shell(project, f"git submodule add {upstream} {name}")
    commit(project)
    return upstream


def warning(project, **tables):
    settings = Settings.of_tables({"fleet": {"workers": 2}} | tables)
    return workspace_mode.warning(Home(project / ".vnxd", project), settings)
