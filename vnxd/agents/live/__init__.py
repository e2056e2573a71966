"""Following a running agent: its hooks, its screen and its session."""
