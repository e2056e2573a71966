"""A busy Gemini drops an Enter, or reads it late. A wrapper around tmux does each to the first one."""

import shutil

import pytest

FAULTS = {
    "dropped": "echo DONE; exit",
    "late": "touch $0.held; echo DONE; exit",
}
WRAPPER = """#!/bin/sh
case "$*" in
*send-keys*Enter*) if mkdir $0.struck 2>/dev/null; then {fault}; fi ;;
*paste-buffer*) if rm $0.held 2>/dev/null; then {tmux} -S {socket} send-keys -t =T1: Enter; fi ;;
esac
exec {tmux} "$@"
"""


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_the_prompt_arrives_once_and_without_a_wait_for_its_acknowledgement(make_project, fault):
    project = make_project("gemini")
    project.start(1)
    script = WRAPPER.format(fault=FAULTS[fault], tmux=shutil.which("tmux"), socket=project.home.tmux_socket)
    (wrapper := project.scratch / "bin/wrapper").write_text(script)
    wrapper.chmod(0o700)
    wrapper.replace(project.scratch / "bin/tmux")

    for name in ("first", "second"):
        assert project.finish(name, "sim: steps=0")["event_type"] == "dispatch_completed"
        assert len(project.api.prompts(f"dispatch {name}]")) == 1

    assert (project.scratch / "bin/tmux.struck").exists()
    assert not project.receipts("delivery_unconfirmed")
