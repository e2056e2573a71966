"""The rules for one terminal: its process, its prompts, its hooks, and what it spends."""
