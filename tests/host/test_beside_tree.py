"""Whether a check in a worker's worktree finds more than the work."""

import pytest

from tests.support.git import repository
from tests.support.worktrees import Worker
from vnxd.host.worktrees.beside_tree import holds_only_the_work

pytestmark = pytest.mark.usefixtures("plain_git")
IGNORED = "dist\nvendor\n.venv\ntarget\n__pycache__\n.*_cache\n"


@pytest.mark.parametrize(
    ("earlier", "script", "alone"),
    [
        ("true", "mkdir new __pycache__ .mypy_cache; touch new/a.py __pycache__/a.pyc .mypy_cache/a", True),
        ("mkdir target; touch target/CACHEDIR.TAG target/built", "true", True),
        ("mkdir dist; touch dist/made.py", "true", False),
        ("true", "mkdir vendor; touch vendor/library.py", False),
        ("touch -d '1 second' .venv/installed.py", "true", False),
        ("true", "mkdir uploads", False),
    ],
)
def test_only_caches_and_the_set_ups_files_may_lie_beside_the_work(tmp_path, earlier, script, alone):
    worker = Worker(tmp_path / "worktrees/T1", repository(tmp_path / "project", **{".gitignore": IGNORED}))
    worker.command("mkdir .venv; touch .venv/pyvenv.cfg .venv/CACHEDIR.TAG", setting_up=True)
    worker.run("earlier", earlier)
    worker.begin("work")
    worker.sh(script)
    worker.before_command()
    assert holds_only_the_work(worker.path) is alone
