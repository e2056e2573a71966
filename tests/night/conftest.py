from tests.e2e.conftest import in_memory, isolated, make_project  # noqa: F401
