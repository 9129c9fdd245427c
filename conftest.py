"""What the tests and the docstrings' examples both need."""

import gc
import os

import pytest

# The tests run in several processes, so more threads would only take turns. Spark's jobs are over
# before Java's optimising compiler pays for itself.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
_FOR_TESTS = ("ABCORE_NO_SKIPS", "ABCORE_CHROMIUM", "ABCORE_SERVERS", "ABCORE_OLD_SQLITE")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the developer's own experiments, webhook or password."""
    for name in list(os.environ):
        if name.startswith("ABCORE_") and name not in _FOR_TESTS:
            monkeypatch.delenv(name)
    monkeypatch.setenv("ABCORE_HOME", str(tmp_path))
    return tmp_path


def pytest_collection_finish():
    """The imported libraries are never garbage, and searching them for it takes seconds."""
    gc.freeze()
