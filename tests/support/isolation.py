"""Cutting a test process, and all that it starts, off from the machine's network and mounts."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys

CLONE_NEWNET = 0x40000000
CLONE_NEWNS = 0x20000
SIOCSIFFLAGS = 0x8914
UP_AND_RUNNING = 0x41


def isolate():
    """Enter new network and mount namespaces, with loopback up, and return whether that worked.

    It needs root on Linux, or the user namespace that `make test` makes.
    """
    if sys.platform != "linux" or os.geteuid() != 0:
        return False
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | CLONE_NEWNS):
        return False
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
    return True
