"""A bad input to one command or file neither ends the daemon nor keeps it from starting."""

import json
import socket

import pytest

from vnxd.core.errors import VnxdError
from vnxd.host import control


def test_awkward_files_and_requests_leave_a_daemon_that_runs_and_starts_again(simulated):
    simulated.start(1)
    metadata = {
        "numbers": '{"nan": NaN, "infinite": 1e999, "huge": 1' + "0" * 4000 + "}",
        "surrogate": '{"\\ud800": "\\udfff"}',
        "deep": '{"a": ' + "[" * 300 + "]" * 300 + "}",
        "deeper": '{"a": ' + "[" * 5000 + "]" * 5000 + "}",
    }
    for name, value in metadata.items():
        text = f'{{"instruction": "sim: steps=0", "hold": true, "metadata": {value}}}'
        (simulated.home.queue / f"{name}.json").write_text(text)
    simulated.drop("job", "sim: steps=0", hold=True)
    simulated.until(
        lambda: len(simulated.receipts("dispatch_queued") + simulated.receipts("dispatch_rejected")) == 5
    )

    for message, refusal in (("\udce9", "does not understand"), ("x" * 2**20, "over 128 KiB")):
        with pytest.raises(VnxdError, match=refusal):
            control.ask(simulated.home, "release", "job", message)
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.connect(str(simulated.home.control_socket))
        connection.sendall(b'{"verb": "status", "more": ' + b"[" * 50_000 + b"\n")
        assert "does not understand" in json.loads(replies.readline())["refusal"]

    queue = [each["dispatch_id"] for each in simulated.status()["queue"]]
    simulated.kill()
    simulated.run("ledger", "verify")
    simulated.start(1)
    assert [each["dispatch_id"] for each in simulated.status()["queue"]] == queue
    simulated.run("release", "job")
    simulated.receipt("dispatch_completed", dispatch_id="job")
