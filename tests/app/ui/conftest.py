import pytest

from tests.support.browser import dashboard


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One dashboard for a whole file of tests, and the folder of its store."""
    folder = tmp_path_factory.mktemp("served")
    with dashboard(folder) as url:
        yield url, folder


@pytest.fixture
def url(served, home, monkeypatch):
    """The command line then works on the same store."""
    address, folder = served
    monkeypatch.setenv("ABCORE_HOME", str(folder))
    return address
