"""The workers' git worktrees, kept so that a branch holds its dispatch's changes and nothing else."""
