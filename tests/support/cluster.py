"""A real nats-server on loopback, and hosts that share a queue on it."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import anyio
import msgspec

from vnxd.cluster import records
from vnxd.cluster.link import Link
from vnxd.host import control
from vnxd.settings.tables import ClusterSettings


class Nats:
    def __init__(self, directory, *flags, config=None, jetstream=True):
        self._directory, self._flags, self._process = directory, flags, None
        self.port = -1
        if jetstream:
            self._flags += ("-js",)
        if config:
            (directory / "nats.conf").write_text(config)
            self._flags += ("-c", directory / "nats.conf")

    def start(self):
        """Start the server: the first time on any free port, and after that on the same one."""
        program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
        options = ["-a", "127.0.0.1", "-p", self.port, "-sd", self._directory / "store"]
        command = [program, *options, "--ports_file_dir", self._directory, *self._flags]
        self._process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, env={})
        ports = self._directory / f"nats-server_{self._process.pid}.ports"
        while not (ports.exists() and ports.read_text()):
            assert self._process.poll() is None
            time.sleep(0.01)
        self.port = int(json.loads(ports.read_text())["nats"][0].rpartition(":")[2])
        return self

    def kill(self):
        self._process.kill()
        self._process.wait()

    def signal(self, number):
        self._process.send_signal(number)

    def wipe(self):
        shutil.rmtree(self._directory / "store")

    @property
    def url(self):
        return f"nats://127.0.0.1:{self.port}"


def join(project, server, host, workers=1, cluster=None, **tables):
    """Start the project as a host of the shared queue. Its default lease outlasts any load on the machine."""
    own = {"url": server.url, "name": "team", "host": host, "lease": "2m"} | (cluster or {})
    project.configure(workers, cluster=own, **tables)
    project.host = host
    project.start(ready=False)
    project.until(lambda: project.status()["cluster"]["connected"])
    return project


def gated(directory):
    """A check that passes once the test has made a file with the dispatch's name."""
    return {"gate": {"command": f"until [ -e {directory}/$VNXD_DISPATCH_ID ]; do sleep 0.1; done"}}


def self_signed(directory):
    certificate, key = directory / "cert.pem", directory / "key.pem"
    subject = ["-subj", "/CN=nats", "-addext", "subjectAltName=IP:127.0.0.1"]
    curve = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command = ["openssl", "req", "-x509", "-nodes", *curve, *subject, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


def on_link(server, act):
    """Open a connection of the test's own, and return the result of awaiting `act(link)`."""

    async def run():
        async with Link(ClusterSettings(url=server.url, name="team"), Path()).opened() as link:
            return await act(link)

    return anyio.run(run)


def record(server, dispatch_id):
    stored = on_link(server, lambda link: link.latest("queue", records.entry_key(dispatch_id)))
    return stored and msgspec.json.decode(stored.data, type=records.Entry)


def shared(project, dispatch_id):
    return control.ask(project.home, "look_up", dispatch_id)["shared"]
