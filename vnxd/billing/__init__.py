"""The requests in the CLIs' logs, and their prices, for the daemon and for `vnxd usage` alike.

It lies outside `agents`, which takes longer to import than 100 MB of logs take to read.
"""
