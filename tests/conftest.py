import json
import os
import shutil

import pytest
from hypothesis import HealthCheck, Phase, settings
from sqlalchemy.dialects import registry
from sqlalchemy.exc import NoSuchModuleError

import abcore
from abcore.app.cli import main

_SLOWEST = (
    "test_browser",
    "test_browser_board",
    "test_browser_definitions",
    "test_browser_drafts",
    "test_browser_paper",
    "test_browser_saved",
    "test_browser_shared",
    "test_browser_tables",
    "test_servers",
    "test_spark",
    "test_dialects",
    "test_faults",
    "test_error_rates",
    "test_ramp_error_rates",
    "test_method_error_rates",
    "test_false_alarms",
    "test_false_verdicts",
    "test_changing_sources",
    "test_error_rates_by_kind",
    "test_refreshing",
)
_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
pytest.register_assert_rewrite("tests.support")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # Shrinking a failure can take minutes.
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process, and return its exit status, output and errors.

    `cli.refusal` runs one that must be refused, and returns its error.
    """

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capsys.readouterr())

    def refusal(*arguments):
        errors = []
        with monkeypatch.context() as patch:
            patch.setattr("abcore.app.cli.explanation", lambda e: errors.append(e) or e.said)
            assert run(*arguments)[0] == 2
        return errors[0]

    run.refusal = refusal
    return run


@pytest.fixture
def shown(cli):
    """A saved experiment's JSON, with its notes by code too."""

    def show(name="Shop"):
        status, out, errors = cli("show", name, "--json")
        assert status == 0, errors
        found = json.loads(out)
        return found | {"codes": {note["code"]: note["message"] for note in found["notes"]}}

    return show


@pytest.fixture(autouse=True)
def no_warehouse_can_be_opened(monkeypatch):
    """Their drivers look for credentials beyond loopback, whatever host they are given.

    They are installed only so that their dialects can write SQL.
    """

    def absent():
        raise NoSuchModuleError

    for name in ("snowflake", "bigquery", "databricks", "redshift", "trino"):
        monkeypatch.setitem(registry.impls, name, absent)


@pytest.fixture(scope="session")
def clean():
    """What the log `WEEK` gives when nothing is wrong with it."""
    from tests.support.logs import WEEK

    return abcore.analyze(WEEK)


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: item.path.stem not in _SLOWEST)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("ABCORE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def chromium():
    names = (os.environ.get("ABCORE_CHROMIUM", ""), *_BROWSERS)
    executable = next(filter(None, map(shutil.which, names)), None)
    if not executable:
        pytest.skip("no Chromium found: put it on PATH, or name it in ABCORE_CHROMIUM")
    from playwright.sync_api import sync_playwright

    from tests.support.browser import launch

    with sync_playwright() as playwright:
        browser = launch(playwright, executable)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    from tests.support.browser import new_page

    page = new_page(chromium)
    yield page
    page.context.close()


@pytest.fixture
def released_slopes(monkeypatch):
    """Fit covariates without the arm, as versions up to 1.1 did and as tea-tasting does.

    That is a fault, which is mended for stored sums too. All else must still give the same figures.
    """
    from abcore.stats.estimators import Estimator, Regression, per_user

    def regression(self, moments, strata, sides):
        pooled = per_user(moments.pooled(0))
        gradient = pooled.vector(self.estimate(pooled)[1], otherwise=0)
        slopes = Regression.of(pooled, pooled.users, gradient, sides).slopes
        return Regression(slopes=slopes, fitted=0 * pooled.users, widening=1 + 0 * pooled.users)

    monkeypatch.setattr(Estimator, "_regression", regression)
