import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from abcore.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the developer's own experiments, webhook or password."""
    for name in [
        name for name in os.environ if name.startswith("ABCORE_") and name not in ("ABCORE_NO_SKIPS", "ABCORE_CHROMIUM")
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ABCORE_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its exit status, output and errors."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("ABCORE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def chromium():
    names = (os.environ.get("ABCORE_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if not executable:
        pytest.skip("no Chromium found: put it on PATH, or name it in ABCORE_CHROMIUM")
    from playwright.sync_api import sync_playwright

    from tests.browser import launch

    with sync_playwright() as playwright:
        browser = launch(playwright, executable)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    context = chromium.new_context(viewport={"width": 1366, "height": 1000})
    context.set_default_timeout(60_000)
    yield context.new_page()
    context.close()
