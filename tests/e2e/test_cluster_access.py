"""Each way of getting into NATS, and what is said when it fails."""

import base64
import json
import os
import signal

import anyio
import nkeys
import pytest

from tests.support.cluster import join, self_signed
from vnxd.cluster.link import Refused
from vnxd.cluster.member import probe
from vnxd.settings.tables import ClusterSettings

PERMISSIONS = """publish: ["vnxd.team.>", "$JS.API.>", "$JS.FC.>"], subscribe: ["_INBOX.>"]"""


def trouble(server, root, **settings):
    return anyio.run(probe, ClusterSettings(**{"url": server.url, "name": "team"} | settings), root)


def refusal(server, root, **settings):
    found = trouble(server, root, **settings)
    assert isinstance(found, Refused), found
    return str(found)


def permitting(permissions):
    return f"authorization {{ users: [{{user: vnxd, password: hunter2, permissions: {{{permissions}}}}}] }}"


def test_a_token_works_and_a_wrong_one_is_not_shown(make_server, tmp_path):
    server = make_server("--auth", "hunter2")
    assert trouble(server, tmp_path, token="hunter2") is None
    assert trouble(server, tmp_path, url=server.url.replace("//", "//hunter2@")) is None
    wrong = refusal(server, tmp_path, url=server.url.replace("//", "//hunter3@"))
    assert ("refused the credentials" in wrong, "hunter" in wrong) == (True, False)


def test_a_creds_file_works_with_any_line_ending_and_another_file_is_refused(make_server, tmp_path):
    def encoded(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    def jwt(issuer, subject, **claims):
        names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
        parts = {"typ": "JWT", "alg": "ed25519-nkey"}, names | {"iat": 1, "nats": claims | {"version": 2}}
        signed = ".".join(encoded(json.dumps(each).encode()) for each in parts)
        return f"{signed}.{encoded(issuer.sign(signed.encode()))}"

    def keys(kind):
        return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), getattr(nkeys, f"PREFIX_BYTE_{kind}")))

    operator, system, account, user = map(keys, ("OPERATOR", "ACCOUNT", "ACCOUNT", "USER"))
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = unlimited | dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    server = make_server(
        config=f"""
        operator: "{jwt(operator, operator, type="operator")}"
        system_account: {system.public_key.decode()}
        resolver: MEMORY
        resolver_preload: {{
          {system.public_key.decode()}: "{jwt(operator, system, type="account")}"
          {account.public_key.decode()}: "{jwt(operator, account, type="account", limits=limits)}"
        }}
        """
    )
    token = jwt(account, user, type="user", **unlimited)
    whole = (
        f"-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed.decode()}\n------END USER NKEY SEED------\n"
    )

    def using(content):
        (tmp_path / "user.creds").write_text(content)
        return str(trouble(server, tmp_path, credentials="user.creds"))

    assert using(whole) == using(whole.replace("\n", "\r\n")) == "None"
    assert "refused the credentials" in using(whole.replace(user.seed.decode(), keys("USER").seed.decode()))
    for content in ("", whole.partition("\n\n")[0], whole.replace(user.seed.decode(), "SUgarbled")):
        assert "cannot read a user's JWT and seed" in using(content)
    assert user.seed.decode() not in refusal(server, tmp_path, credentials=user.seed.decode())
    assert user.seed.decode() not in refusal(server, tmp_path, credentials=whole)


def test_a_client_certificate_works_and_its_absence_is_refused(make_server, tmp_path):
    certificate, key = map(str, self_signed(tmp_path))
    server = make_server("--tlsverify", "--tlscert", certificate, "--tlskey", key, "--tlscacert", certificate)
    assert trouble(server, tmp_path, tls_ca=certificate, tls_cert=certificate, tls_key=key) is None
    assert "tls_cert" in refusal(server, tmp_path, tls_ca=certificate)
    assert "must be PEM files" in refusal(server, tmp_path, tls_cert=key, tls_key=certificate)


def test_a_server_without_tls_or_without_jetstream_is_named_as_such(make_server, tmp_path):
    server = make_server(jetstream=False)
    assert "has no JetStream" in str(trouble(server, tmp_path))
    assert "TLS to" in refusal(server, tmp_path, url=server.url.replace("nats:", "tls:"))


@pytest.mark.slow
def test_a_denied_permission_is_named(make_server, tmp_path):
    server = make_server(config=permitting('publish: ["vnxd.>"]'))
    assert "denies this user a permission" in refusal(server, tmp_path, user="vnxd", password="hunter2")


@pytest.mark.slow
def test_the_documented_permissions_suffice_and_a_frozen_server_stops_nothing(make_server, simulated):
    server = make_server(config=permitting(PERMISSIONS))
    join(simulated, server, "alpha", 1, {"user": "vnxd", "password": "hunter2"})
    server.signal(signal.SIGSTOP)
    simulated.run("add", "--shared", "--id", "job", "sim: steps=0")
    assert simulated.finish("own", "sim: steps=0")["event_type"] == "dispatch_completed"
    simulated.until(lambda: not simulated.status()["cluster"]["connected"])
    simulated.run("reload")
    assert "still to be published" in simulated.run("status", "--all").stdout
    server.signal(signal.SIGCONT)
    simulated.run("wait", "job")
