"""The credentials and certificates of a connection, checked before nats-py sees them."""

import base64
import importlib
import os
import re
import ssl
from pathlib import Path
from typing import Any

from vnxd.core.errors import VnxdError, how_to_install
from vnxd.host import files
from vnxd.settings.tables import ClusterSettings


def options(settings: ClusterSettings, root: Path) -> dict[str, Any]:
    """Return the credentials and the TLS context as keyword arguments for `Client.connect`."""

    def file(setting: str) -> Path | None:
        name: str | None = getattr(settings, setting)
        if not name:
            return None
        if not os.path.isfile(path := root / os.path.expanduser(name)):
            # The name is left out, as it may be the key itself, pasted in by mistake.
            raise VnxdError(f"cluster.{setting} names no file; give its path, from {root}")
        return path

    found: dict[str, Any] = {name: getattr(settings, name) for name in ("user", "password", "token")}
    if credentials := file("credentials"):
        found |= _signing(credentials)
    return found | {"tls": _tls(file("tls_ca"), file("tls_cert"), file("tls_key"))}


def _signing(path: Path) -> dict[str, Any]:
    """Read a credentials file into the callbacks that sign a login.

    nats-py's own reader spins for ever on a file without a JWT, and misreads CRLF.
    """
    try:
        nkeys = importlib.import_module("nkeys")
    except ImportError:
        raise VnxdError(f"cluster.credentials needs nkeys; {how_to_install('nats')}") from None
    blocks = dict(re.findall(r"BEGIN (NATS USER JWT|USER NKEY SEED)-+\s+(\S+)", files.read_text(path)))
    try:
        jwt, keys = blocks["NATS USER JWT"], nkeys.from_seed(bytearray(blocks["USER NKEY SEED"].encode()))
    except (KeyError, ValueError, nkeys.NkeysError):
        raise VnxdError(f"cannot read a user's JWT and seed in {path}; correct cluster.credentials") from None
    return {
        "user_jwt_cb": jwt.encode,
        "signature_cb": lambda nonce: base64.b64encode(keys.sign(nonce.encode())),
    }


def _tls(authority: Path | None, certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if not (authority or certificate):
        return None
    try:
        context = ssl.create_default_context(cafile=authority)
        if certificate:
            context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise VnxdError(
            f"cannot load the certificates ({error}); cluster.tls_ca, tls_cert and tls_key must be "
            "PEM files, and the key must have no passphrase"
        ) from None
    return context
