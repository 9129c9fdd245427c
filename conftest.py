"""What the tests and the docstrings' examples both need."""

import os

import pytest

# The tests run in a process for each core, so more threads would only take turns.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
_FOR_TESTS = ("ABCORE_NO_SKIPS", "ABCORE_CHROMIUM")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the developer's own experiments, webhook or password."""
    for name in list(os.environ):
        if name.startswith("ABCORE_") and name not in _FOR_TESTS:
            monkeypatch.delenv(name)
    monkeypatch.setenv("ABCORE_HOME", str(tmp_path))
    return tmp_path
