"""The machine: paths, durable files, tmux, processes, git, and the control socket's requests and replies."""
