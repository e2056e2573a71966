"""`vnxd web` for a project, with a client that has its token."""

import json
import subprocess
from urllib.parse import urlsplit

import requests

from tests.support.project import PATIENCE_SECONDS


class Web:
    def __init__(self, project, *arguments, command="web", port=0, env=None):
        self.project, env = project, project.env | (env or {})
        self._log = project.scratch / f"web-{id(self)}.log"
        with self._log.open("w") as log:
            self.process = project.spawn(
                command, "--port", port, *arguments, env=env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        self.link = next((line.strip() for line in self.process.stdout if line.startswith("http")), None)
        assert self.link, self.log()
        self.address, self.port = self.link.partition("/sign-in")[0], urlsplit(self.link).port
        self.token = env.get("VNXD_WEB__TOKEN") or (project.home.path / "web-token").read_text().strip()

    def request(self, method, path, *, signed=True, headers=None, **options):
        headers = ({"authorization": f"Bearer {self.token}"} if signed else {}) | (headers or {})
        with requests.Session() as session:
            session.trust_env = False
            options = {"timeout": PATIENCE_SECONDS, "allow_redirects": False} | options
            return session.request(method, self.address + path, headers=headers, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, json=body, **options)

    def api(self, path, body=None, *, expect=200):
        """GET, or with a body POST, and return the JSON."""
        response = self.request("GET" if body is None else "POST", f"/api/v1{path}", json=body)
        assert response.status_code == expect, f"{response.text}\n{self.log()}"
        return response.json()

    def log(self):
        return self._log.read_text()

    def stop(self):
        """Stop the server, and return its exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)


def events(response):
    """Yield the id and the data of each server-sent event."""
    fields = {}
    for line in response.iter_lines(chunk_size=None, decode_unicode=True):
        if not line and "data" in fields:
            yield fields.get("id"), json.loads(fields["data"])
        name, _, value = line.partition(": ")
        fields = fields | {name: value} if line else {}
