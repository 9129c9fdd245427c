"""What a release stored opens whole."""

import json
import re
import shutil
from datetime import date

import pytest

import abcore
from abcore.experiments import saved
from abcore.experiments.draft import Draft
from abcore.experiments.record import StateChange
from abcore.experiments.store.drafts import Drafts
from abcore.experiments.store.repository import Store
from abcore.stats.stopping import Outcome
from tests.support.logs import SHOP
from tests.support.stored import figures_of

CORRECTED = re.compile(r"metrics\..*\.((lift_)?(low|high)|(observed|continued)_(control|arm))")
"""Further metrics' bands now share alpha, and observed values are no longer adjusted."""
FORECASTS = re.compile(r"worth.*|.*\.expected_(lift|difference)")
"""These go by today's prior, as the outlook does."""

pytestmark = pytest.mark.usefixtures("released_slopes")


def without_forecasts(figures):
    return {path: value for path, value in figures.items() if not FORECASTS.fullmatch(path)}


def test_a_version_1_store_opens_whole(cli, home):
    """Every later version must pass this. Never write the fixture or its answers again."""
    shutil.copy(SHOP.with_name("store-v1.sqlite"), home / "abcore.sqlite")
    expected = json.loads(SHOP.with_name("store-v1.json").read_text())
    assert Store().names() == sorted(expected)
    for name, kept in expected.items():
        found = json.loads(cli("show", name, "--json")[1])
        assert figures_of(kept["plan"]).items() <= figures_of(found["plan"]).items()
        assert kept["experiment"].items() <= found["experiment"].items()
        assert found["verdict"]["outcome"] == kept["outcome"]
        assert found["rows"]["used"] == kept["used"]
        assert len(found["segments"]) == kept["segments"]
        lows = [
            row["low"]
            for each in (found, *found["metrics"])
            for row in each["comparisons"][0]["looks"]
        ]
        assert lows == pytest.approx(kept["lows"])
        assert cli("update", name, "--cap", "50")[0] == 0, (
            "its copy of the data must still be readable"
        )


def test_a_version_1_export_opens_whole_and_a_page_words_its_notes(cli, shown):
    assert cli("import", SHOP.with_name("export-v1.abcore"))[0] == 0
    assert (
        "If the export doubled them, use --drop-duplicates." in shown()["codes"]["duplicate_rows"]
    )
    assert shown()["experiment"]["history"][-1]["text"] == "Wait (decided 20 March 2026)"
    assert "use “Drop duplicate rows”." in saved.load(Store(), "Shop").report()
    assert cli("update", "Shop", "--drop-duplicates")[0] == 0
    assert shown()["rows"]["used"] == 200


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_released_store_shows_every_figure_that_its_release_did(cli, home, version):
    shutil.copy(SHOP.with_name(f"store-v{version}.sqlite"), home / "abcore.sqlite")
    expected = json.loads(SHOP.with_name(f"store-v{version}-figures.json").read_text())
    for name, figures in expected.items():
        found, kept = (
            figures_of(json.loads(cli("show", name, "--json")[1])),
            without_forecasts(figures),
        )
        assert {path: found.get(path) for path in kept} == pytest.approx(kept)


@pytest.mark.parametrize("holding", ["kinds", "tables"])
def test_a_version_2_export_shows_its_figures_and_its_rows_can_be_read_again(cli, shown, holding):
    """Simulated: a funnel, retention and a quantile; and four tables from a database."""
    export = SHOP.with_name(f"export-v2-{holding}.abcore")
    assert cli("import", export, "--name", "Shop")[0] == 0
    expected, found = (
        without_forecasts(json.loads(export.with_suffix(".json").read_text())),
        figures_of(shown()),
    )
    kept = {path: value for path, value in expected.items() if not CORRECTED.fullmatch(path)}
    assert {path: found.get(path) for path in kept} == pytest.approx(kept)
    for path, value in expected.items():
        if path.endswith("low") and found[path] is not None:
            assert found[path] <= value + 1e-9
        if path.endswith("high") and found[path] is not None:
            assert found[path] >= value - 1e-9
    assert cli("update", "Shop", "--every", "week")[0] == 0
    assert shown()["rows"]["total"] == expected["rows.total"]


def test_a_version_2_ramp_keeps_its_estimates_until_its_rows_are_read_again(cli, shown):
    """Simulated. Its release compared users plainly until the shares changed, on the fifth day."""
    export = SHOP.with_name("export-v2-ramp.abcore")
    assert cli("import", export, "--name", "Shop")[0] == 0
    expected = without_forecasts(json.loads(export.with_suffix(".json").read_text()))
    assert cli("decide", "Shop", "Wait")[0] == 0, "which writes it in today's format"
    found = figures_of(shown())
    kept = {path: value for path, value in expected.items() if path.startswith("comparisons.")}
    assert {path: found[path] for path in kept} == pytest.approx(kept)
    assert not found["comparisons.0.looks.0.within_entry_periods"]
    assert "outdated" in shown()["codes"]
    assert cli("update", "Shop", "--full")[0] == 0
    assert all(row["within_entry_periods"] for row in shown()["comparisons"][0]["looks"])
    assert "outdated" not in shown()["codes"]
    history = " ".join(each["text"] for each in shown()["experiment"]["history"])
    assert "now compared within exposure periods from the start" in history


def test_a_row_that_version_2_quoted_to_everyone_is_shown_to_its_owner_alone(cli, shown):
    export = SHOP.with_name("export-v2-ramp.abcore")
    cli("import", export, "--name", "Shop")
    assert "someone@example.com" not in json.dumps(shown())
    assert "someone@example.com" not in saved.load(Store(), "Shop").report()
    assert "someone@example.com" in cli("show", "Shop")[2]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_history_of_every_format_is_typed_before_and_after_the_first_write(cli, home, version):
    shutil.copy(SHOP.with_name(f"store-v{version}.sqlite"), home / "abcore.sqlite")
    before = {name: saved.load(Store(), name).record.history for name in Store().names()}
    assert cli("save", "Another", SHOP)[0] == 0
    for name, history in before.items():
        record = saved.load(Store(), name).record
        assert record.history == history
        assert isinstance(record.last(StateChange).advice.outcome, Outcome)


def test_a_decision_of_format_1_has_its_words_apart_from_its_day(cli):
    cli("import", SHOP.with_name("export-v1.abcore"))
    shop = saved.load(Store(), "Shop")
    assert (shop.decision.words, shop.decision.decided_on) == ("Wait", date(2026, 3, 20))
    assert shop.is_answered


def test_a_draft_of_version_1_1_keeps_its_files(home):
    folder = home / "drafts" / "ab12"
    folder.mkdir(parents=True)
    shutil.copy(SHOP, folder / "1.data")
    record = {
        "id": "ab12",
        "owner": "",
        "taken_at": "2026-04-01T00:00:00Z",
        "events": [{"name": "shop.csv", "stored": "1.data", "table": "", "extent": None}],
        "assignments": [],
        "tables": [],
        "follow": {"paths": ["logs"], "assignments": None, "signature": ""},
    }
    (folder / "draft.json").write_text(json.dumps(record))
    draft = Draft.load(Drafts(), "ab12")
    assert draft.experiment().verdict == abcore.analyze(SHOP).verdict
    assert draft.record.follow.paths == {"events": ("logs",)}
