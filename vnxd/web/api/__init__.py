"""The routes under `/api/v1`. Their bodies are those of the commands' `--json`."""
