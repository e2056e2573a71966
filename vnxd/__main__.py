"""`python -m vnxd`, which is the `vnxd` command."""

from vnxd.cli import main

main()
