"""Runs inside the virtual machine: takes shell commands from the host, as lines of JSON, and answers each."""

import json
import subprocess
import tempfile
from pathlib import Path

[port] = Path("/dev").glob("vport*")
with port.open("r+b", buffering=0) as raw, open(raw.fileno(), "wb", closefd=False) as replies:
    replies.write(b'"ready"\n')
    replies.flush()
    for line in open(raw.fileno(), "rb", closefd=False):  # noqa: SIM115
        # Files and not pipes, which a server that the command starts would hold open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            status = subprocess.call(json.loads(line), stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            out.seek(0)
            err.seek(0)
            texts = [each.read().decode(errors="replace") for each in (out, err)]
        replies.write(json.dumps([status, *texts]).encode() + b"\n")
        replies.flush()
