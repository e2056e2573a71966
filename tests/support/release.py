"""The last release's code, taken from this repository's history."""

import subprocess

from tests.support.project import REPOSITORY

RELEASE = "63d811e"


def unpack_release(directory):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", directory], input=archive, check=True)
