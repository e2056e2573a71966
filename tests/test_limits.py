"""Files that people write have stated limits, past which the refusal is quick."""

import os
import tomllib
from pathlib import Path

import pytest

from vnxd import settings
from vnxd.core.errors import VnxdError
from vnxd.host import files, toml
from vnxd.prompts.library import Library
from vnxd.queue import formats
from vnxd.queue.fields import BadDispatch

DOTS = "a." * 3000
LONG_KEYS = {
    "bare": f"{DOTS}a = 1",
    "quoted": '"a".' * 3000 + "a = 1",
    "spaced": "'=' . " * 3000 + "a = 1",
    "table": f"[{DOTS}a]",
    "array of tables": f"[[{DOTS}a]]",
    "inline": f"a = {{ {DOTS}a = 1 }}",
    "after strings": f'b = """\n\'"""""\nc = \'\\\' # "\n{DOTS}a = 1',
}


@pytest.mark.parametrize("source", LONG_KEYS.values(), ids=LONG_KEYS)
def test_a_long_dotted_key_is_refused(tmp_path, source):
    (path := tmp_path / "vnxd.toml").write_text(source)
    line = source.count("\n") + 1
    with pytest.raises(VnxdError, match=rf"more than 32 dotted parts \(at line {line}\)"):
        settings.load(path)
    with pytest.raises(BadDispatch, match="more than 32 dotted parts"):
        formats.parse("job.md", f"+++\npriority = 1\n{source}\n+++\nDo it.".encode())


def test_dots_in_values_and_comments_are_no_key():
    source = (
        f'# {DOTS}\na = "\\"{DOTS}"\nb = \'{DOTS}\'\nc = """\n"{DOTS}\\\n"" """\nd = \'\'\'\n\'{DOTS}\'\'\'\n'
        f"e = [{'1.5, ' * 100}]\n{'f.' * 31}f = 1.5\n"
    )
    assert toml.loads(source) == tomllib.loads(source)


@pytest.fixture(params=["huge", "device", "pipe"])
def unreadable(request, tmp_path):
    """A path that cannot be read to its end, and what its refusal says."""
    path = tmp_path / "dispatch.md"
    if request.param == "huge":
        path.touch()
        os.truncate(path, 2**40)
        return path, "over the limit of 1 MiB"
    os.mkfifo(path) if request.param == "pipe" else path.symlink_to("/dev/zero")
    return path, "a device or a pipe"


def test_settings_that_cannot_be_read_to_their_end_are_refused(unreadable):
    path, why = unreadable
    with pytest.raises(VnxdError, match=f"cannot read {path}: it is {why}"):
        settings.load(path)


def test_such_a_rule_file_or_template_is_left_out(unreadable):
    path, _ = unreadable
    path = path.rename(path.with_name("no_tools.md"))
    library = Library(path.parent, lambda: [path])
    assert library.rules(1000) == {}
    assert library.render("no_tools.md") == Library(path.parent / "none").render("no_tools.md")


def test_settings_may_be_empty_or_as_large_as_the_limit(tmp_path):
    (path := tmp_path / "vnxd.toml").write_text("[fleet]\nworkers = 2\n".ljust(files.MAX_WRITTEN_BYTES, "#"))
    assert settings.load(path).fleet.workers == 2
    assert settings.load(Path(os.devnull)) == settings.load(None)
