import shutil
import stat
import subprocess

import pytest

from vnxd.core.errors import VnxdError
from vnxd.host import lock, paths


def git(directory, *arguments):
    command = ["git", "-C", directory, "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "repo"
    (root / "src").mkdir(parents=True)
    git(root, "init", "-q")
    git(root, "commit", "-q", "--allow-empty", "-m", "first")
    return root


def created(cwd, **options):
    home = paths.locate(cwd, **options)
    home.create()
    if not home.sockets.is_relative_to(home.path):
        home.sockets.rmdir()
    return home


def test_the_root_is_the_nearest_settings_file_else_the_main_checkout_else_here(repository, tmp_path):
    git(repository, "worktree", "add", "-q", tmp_path / "linked")
    (tmp_path / "linked/src").mkdir()
    assert paths.project_root(tmp_path) == tmp_path
    assert paths.project_root(repository / "src") == paths.project_root(tmp_path / "linked/src") == repository
    (repository / "src/vnxd.toml").touch()
    assert paths.project_root(tmp_path / "linked/src") == repository / "src"


def test_the_home_is_private_hidden_from_git_and_out_of_git_cleans_reach(repository):
    home = created(repository)
    (home.queue / "a.md").touch()
    assert stat.S_IMODE(home.path.stat().st_mode) == 0o700
    assert git(repository, "status", "--porcelain") == ""
    git(repository, "clean", "-fdx")
    assert created(repository) == home
    assert (repository / ".vnxd/queue/a.md").exists()
    assert paths.locate(repository / ".vnxd/queue") == home


def test_a_real_directory_in_the_links_place_is_taken_in(repository):
    (repository / ".vnxd/queue").mkdir(parents=True)
    (repository / ".vnxd/queue/a.md").write_text("work")
    (repository / ".vnxd/mine.txt").write_text("keep")
    home = created(repository)
    assert (repository / ".vnxd").resolve() == home.path
    assert (home.queue / "a.md").read_text() == "work"
    assert (home.path / "found-in-project/mine.txt").read_text() == "keep"


@pytest.mark.parametrize("made", ["file", "linked file", "linked directory"])
def test_prompts_that_were_made_before_the_home_take_effect(repository, made):
    prompts = repository / ".vnxd/prompts"
    (prompts.parent if made == "linked directory" else prompts).mkdir(parents=True)
    (repository / "mine").mkdir()
    (repository / "mine/fix.md").write_text("Mend it.")
    if made == "file":
        (repository / "mine/fix.md").rename(prompts / "fix.md")
    elif made == "linked file":
        (prompts / "fix.md").symlink_to("../../mine/fix.md")
    else:
        prompts.symlink_to("../mine")
    home = created(repository)
    assert (home.path / "prompts/fix.md").read_text() == "Mend it."
    assert not (home.path / "found-in-project").exists()

    (repository / ".vnxd").unlink()
    prompts.mkdir(parents=True)
    (prompts / "fix.md").write_text("Another.")
    created(repository)
    assert (prompts / "fix.md").read_text() == "Mend it."
    assert (home.path / "found-in-project/prompts/fix.md").read_text() == "Another."


def test_a_moved_project_keeps_its_home_and_a_copy_gets_its_own(repository, tmp_path):
    home = created(repository)
    shutil.copytree(repository, tmp_path / "copy", symlinks=True)
    assert created(tmp_path / "copy").path != home.path
    assert created(repository.rename(tmp_path / "moved")).path == home.path


def test_a_link_or_a_flag_cannot_make_a_home_of_someones_other_files(repository, tmp_path):
    (tmp_path / "documents").mkdir()
    (tmp_path / "documents/thesis.txt").touch()
    (repository / ".vnxd").symlink_to(tmp_path / "documents")
    assert created(repository).path != tmp_path / "documents"
    with pytest.raises(VnxdError, match="holds other files"):
        created(repository, home=tmp_path / "documents")


def test_one_daemon_holds_a_home(home):
    with (
        lock.exclusive(home),
        pytest.raises(VnxdError, match=f"already running.*pid {lock.holder(home)}"),
        lock.exclusive(home),
    ):
        pass
    assert lock.holder(home) is None


def test_a_settings_file_in_a_project_selects_it_from_anywhere(repository, tmp_path):
    config, other = repository / "vnxd.toml", tmp_path / "other"
    config.touch()
    other.mkdir()
    assert paths.locate(other, config=config) == paths.locate(repository)
    assert paths.locate(other, tmp_path / "new-home", config).root == repository
    (other / "vnxd.toml").touch()
    created(other)
    assert paths.locate(other, config=config).root == repository
    home = created(repository)
    (tmp_path / "link.toml").symlink_to(config)
    for each in (config, repository / "src/ci.toml", tmp_path / "link.toml"):
        assert paths.locate(other, config=each) == home


@pytest.mark.parametrize("name", ["vnxd.toml", "fleet.toml"])
def test_a_settings_file_outside_any_project_serves_the_projects_that_use_it(repository, tmp_path, name):
    config, other = tmp_path / "settings" / name, tmp_path / "other"
    for directory in (config.parent, other):
        directory.mkdir()
    config.touch()
    home = paths.locate(repository / "src", config=config)
    assert home.root == repository
    home.record_config(config)
    assert paths.locate(other, config=config) == home
    paths.locate(other).record_config(config)
    assert paths.locate(other, config=config).root == other
    with pytest.raises(VnxdError, match="cannot tell which project"):
        paths.locate(tmp_path, config=config)
