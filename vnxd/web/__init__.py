"""`vnxd web`: pages, an HTTP API and metrics. It is a client of the daemon, and decides nothing."""
