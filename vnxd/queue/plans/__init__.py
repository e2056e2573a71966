"""The backlogs that people keep for other tools, read as plans for `vnxd import`."""
