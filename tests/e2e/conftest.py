import contextlib
import os
import subprocess
import tempfile

import pytest

from tests.support import isolation
from tests.support.cluster import Nats
from tests.support.project import Project
from vnxd import agents


@pytest.fixture(scope="session")
def isolated():
    """Cut the tests off from the network, and return whether that worked. In CI it must.

    The agents get a made-up key and a loopback API in any case.
    """
    made = isolation.isolate()
    assert made or not os.environ.get("CI"), "cannot make a network namespace"
    return made


@pytest.fixture(scope="session")
def in_memory(isolated):
    """A directory in which the many syncs cost nothing, if one can be mounted.

    It is outside /tmp for two reasons. Codex's sandbox may write anywhere in /tmp, which hides faults. It
    also makes a `/tmp/.git` while it runs, which another test's CLI takes for its repository.
    """
    if not isolated:
        yield None
        return
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=0700", "tmpfs", directory], check=True)
        yield directory
        subprocess.run(["umount", "--lazy", directory], check=True)


@pytest.fixture
def make_project(in_memory):
    with contextlib.ExitStack() as made:
        yield lambda *providers, **options: made.enter_context(
            contextlib.closing(Project(*providers, **options, under=in_memory))
        )


@pytest.fixture
def make_server(isolated, tmp_path):
    made = []

    def make(*flags, **options):
        made.append(Nats(tmp_path, *flags, **options).start())
        return made[-1]

    yield make
    for each in made:
        each.kill()


@pytest.fixture
def server(make_server):
    return make_server()


@pytest.fixture
def claude(make_project):
    """The real Claude Code, on the scripted API."""
    return make_project("claude")


@pytest.fixture
def simulated(make_project):
    return make_project("demo")


@pytest.fixture(params=list(agents.PROVIDERS))
def project(make_project, request):
    """Each provider in turn."""
    return make_project(request.param)


@pytest.fixture(params=["claude", "demo"])
def either(make_project, request):
    return make_project(request.param)
