"""Saved experiments: their data, their record, and following a source."""

import json
import shutil
from datetime import UTC, datetime

import pandas as pd
import pytest

import abcore
from abcore.store import actions, following
from abcore.store.repository import Store
from tests.logs import SHOP, shop_log, written

LOG = pd.read_csv(SHOP).sort_values("timestamp")
EARLY, LATER = LOG[LOG.timestamp < "2026-03-10"], LOG[LOG.timestamp >= "2026-03-10"]


@pytest.fixture
def shown(cli):
    def show(name="Shop"):
        status, out, errors = cli("show", name, "--json")
        assert status == 0, errors
        found = json.loads(out)
        return found | {"codes": {note["code"]: note["message"] for note in found["notes"]}}

    return show


def same_looks(found, expected):
    return found["comparisons"][0]["looks"] == [
        pytest.approx(row) for row in expected.to_dict()["comparisons"][0]["looks"]
    ]


def test_a_saved_experiment_shows_what_analyze_does_without_its_file(cli, home, shown, monkeypatch):
    path = written(shop_log(lift=0.6), home / "log.csv")
    flags = ["--value", "revenue", "--covariate", "history", "--by", "country", "--cap", "99%", "--json"]
    expected = json.loads(cli("analyze", path, *flags)[1])
    assert cli("save", "Shop", path, "--hypothesis", "More revenue", *flags)[0] == 0
    path.unlink()
    monkeypatch.setattr("abcore.ingest.table.duckdb", None)
    found = shown("SHOP")
    assert {key: found[key] for key in expected if key not in ("plan", "guessed")} == {
        k: v for k, v in expected.items() if k not in ("plan", "guessed")
    }
    assert found["plan"] == expected["plan"] | {"cap": repr(expected["cap"])}
    assert {"user", "arm", "time", "every", "metric", "control"} <= found["plan"].keys()
    assert cli("update", "Shop", "--alpha", "0.1")[0] == 0


def test_names_list_archive_and_delete(cli, home):
    assert "No saved experiments" in cli("list")[1] and not (home / "abcore.sqlite").exists()
    cli("save", "A running one", written(EARLY, home / "early.csv"))
    cli("save", "Shop", SHOP)
    assert "already saved" in cli("save", "shop", SHOP)[2] and "Did you mean 'Shop'" in cli("show", "Shap")[2]

    def names(*flags):
        return [each["name"] for each in json.loads(cli("list", "--json", *flags)[1])["experiments"]]

    assert names() == ["Shop", "A running one"]
    cli("decide", "Shop", "Shipped it", "--on", "2026-03-17")
    assert names() == ["A running one", "Shop"] and "Shipped it (decided 17 March 2026)" in cli("show", "Shop")[1]
    cli("archive", "Shop")
    assert (names(), names("--archived")) == (["A running one"], ["A running one", "Shop"])
    assert cli("delete", "Shop")[0] == 2 and cli("delete", "Shop", "--yes")[0] == 0
    assert names("--archived") == ["A running one"]


def test_plan_changes_are_on_record_beside_the_verdict(cli, shown):
    cli("save", "Shop", SHOP, "--horizon", "14")
    assert "plan_changed" not in shown()["codes"]
    cli("update", "Shop", "--metric", "mean")
    cli("update", "Shop", "--alpha", "0.01", "--lower-is-better")
    assert cli("update", "Shop", "--method", "static")[0] == 2
    found = shown()
    assert same_looks(found, abcore.analyze(SHOP, horizon=14, metric="mean", alpha=0.01))
    assert (
        "metric from total to mean" in found["codes"]["plan_changed"]
        and "alpha from 0.05" in found["codes"]["plan_changed"]
    )
    assert "announced 'Stop: ship variant'" in found["codes"]["verdict_withdrawn"]


def test_append_replace_and_the_same_file_twice(cli, home, shown):
    early, later = written(EARLY, home / "early.csv"), written(LATER, home / "later.csv")
    cli("save", "Shop", early)
    assert "replace the data instead" in cli("update", "Shop", SHOP, "--append")[2]
    assert cli("update", "Shop", later, "--append")[0] == 0
    assert "already in this experiment" in cli("update", "Shop", shutil.copy(later, home / "again.csv"), "--append")[2]
    assert same_looks(shown(), abcore.analyze(SHOP)) and "late_rows" not in shown()["codes"]

    late = pd.concat([LOG, EARLY.tail(1).assign(revenue=900)])
    assert cli("update", "Shop", written(late, home / "newer.csv"))[0] == 0
    assert "changed 8 past looks, from 9 March 2026 on" in shown()["codes"]["late_rows"]
    (home / "broken.csv").write_text("a,b\n1,2\n")
    assert cli("update", "Shop", home / "broken.csv")[0] == 2
    assert same_looks(shown(), abcore.analyze(late))


def test_new_events_keep_the_old_assignments(cli, home, shown):
    assigned = written(LOG[["user_id", "variant"]].drop_duplicates(), home / "assigned.csv")
    cli("save", "Shop", written(EARLY.drop(columns="variant"), home / "events.csv"), "--assignments", assigned)
    assert cli("update", "Shop", written(LOG.drop(columns="variant"), home / "events.csv"))[0] == 0
    assert same_looks(shown(), abcore.analyze(home / "events.csv", assignments=assigned))


def test_a_followed_file_is_picked_up_as_it_grows(cli, home, shown):
    path, rest = written(EARLY, home / "log.csv"), LATER.to_csv(index=False, header=False)
    cli("save", "Shop", path, "--follow")
    with path.open("a") as file:
        file.write(rest[:-3])
    cli("watch", "--once")
    assert (shown()["rows"]["used"], shown()["rows"]["left_out"]) == (
        len(LOG) - 1,
        [],
    ) and "unfinished_line" in shown()["codes"]
    with path.open("a") as file:
        file.write(rest[-3:])
    assert same_looks(shown(), abcore.analyze(SHOP))


def test_a_followed_folder_takes_new_files(cli, home, shown):
    (folder := home / "days").mkdir()
    written(EARLY, folder / "1.csv")
    cli("save", "Shop", folder, "--follow")
    written(LATER, folder / "2.csv")
    written(LATER.head(0), folder / "3.csv")
    (folder / "4.csv").touch()
    cli("watch", "--once")
    assert same_looks(shown(), abcore.analyze(SHOP))


@pytest.mark.parametrize(
    "damage",
    [lambda p: p.unlink(), lambda p: p.write_text(""), lambda p: p.write_text("<html>\n"), lambda p: written(EARLY, p)],
)
def test_a_lost_source_leaves_the_last_good_result_marked_stale(cli, home, shown, damage):
    path = written(LOG, home / "log.csv")
    cli("save", "Shop", path, "--follow")
    damage(path)
    assert cli("watch", "--once")[0] == 0
    assert same_looks(shown(), abcore.analyze(SHOP)) and str(home) not in shown()["codes"]["stale"]
    written(LOG, path)
    cli("watch", "--once")
    assert "stale" not in shown()["codes"]


def test_a_period_stays_provisional_until_the_source_is_seen_after_its_end(cli, home, monkeypatch):
    path, store = written(LOG[LOG.timestamp < "2026-03-12"], home / "log.csv"), Store()
    monkeypatch.setattr(actions, "now", lambda: datetime(2026, 3, 11, 23, 59, tzinfo=UTC))
    cli("save", "Followed", path, "--follow", "--horizon", "14")
    cli("save", "Uploaded", path, "--horizon", "14")
    assert store.load("Followed").verdict.outcome == "continue"
    monkeypatch.setattr(actions, "now", lambda: datetime(2026, 3, 12, 0, 1, tzinfo=UTC))
    assert [following.refresh(store, store.load(name)).verdict.outcome for name in ("Followed", "Uploaded")] == [
        "ship",
        "continue",
    ]


def test_each_upload_of_a_file_without_time_is_the_next_look(cli, home, shown):
    untimed = LOG.drop(columns="timestamp")
    cli("save", "Shop", written(untimed.head(2000), home / "log.csv"), "--horizon", "4")
    (first,) = shown()["comparisons"][0]["looks"]
    cli("update", "Shop", written(untimed, home / "log.csv"))
    cli("update", "Shop", written(untimed[::-1], home / "log.csv"))
    kept, second = shown()["comparisons"][0]["looks"]
    assert kept == first
    (alone,) = abcore.analyze(untimed, alpha=0.9 * 0.05 * (4 - 1) / 16).to_dict()["comparisons"][0]["looks"]
    assert second["low"] == pytest.approx(alone["low"])


def test_export_and_import_keep_everything_but_the_followed_path(cli, home, shown, monkeypatch):
    cli("save", "Shop", written(LOG, home / "secret-place.csv"), "--follow")
    cli("decide", "Shop", "Ship")
    before = shown()
    assert cli("export", "Shop", home / "shop.abcore")[0] == 0 and cli("export", "Shop", home / "shop.abcore")[0] == 2
    assert str(home).encode() not in (home / "shop.abcore").read_bytes()
    assert (
        "already saved" in cli("import", home / "shop.abcore")[2]
        and "not an exported experiment" in cli("import", SHOP)[2]
    )
    monkeypatch.setenv("ABCORE_HOME", str(home / "elsewhere"))
    assert cli("import", home / "shop.abcore")[0] == 0
    assert shown() == before | {"experiment": before["experiment"] | {"followed": False}}
    assert cli("update", "Shop", "--metric", "mean")[0] == 0 and same_looks(
        shown(), abcore.analyze(SHOP, metric="mean")
    )


def test_a_result_from_python_is_saved_as_its_sums(shown):
    abcore.save("Shop", abcore.analyze(EARLY), hypothesis="More revenue")
    with pytest.raises(abcore.InputError, match="changes the saved plan"):
        abcore.save("Shop", abcore.analyze(LOG, alpha=0.2), replace=True)
    abcore.save("Shop", abcore.analyze(LOG), replace=True)
    assert same_looks(shown(), abcore.analyze(LOG))


def test_appended_assignments_add_to_the_old_ones(cli, home, shown):
    for name, rows in (("old", LOG[LOG.user_id < 700]), ("new", LOG[LOG.user_id >= 700])):
        written(rows.drop(columns="variant"), home / f"{name}.csv")
        written(rows[["user_id", "variant"]].drop_duplicates(), home / f"{name}-arms.csv")
    cli("save", "Shop", home / "old.csv", "--assignments", home / "old-arms.csv")
    assert cli("update", "Shop", home / "new.csv", "--assignments", home / "new-arms.csv", "--append")[0] == 0
    assert same_looks(shown(), abcore.analyze(LOG.drop(columns="variant"), assignments=LOG[["user_id", "variant"]]))


def test_what_new_data_or_a_new_plan_would_quietly_change_is_said(cli, home, shown):
    users = pd.DataFrame({"variant": ["A", "B"] * 400, "value": [0, 1, 1, 0, 0] * 160})
    cli("save", "Shop", written(users, home / "first.csv"))
    more = written(pd.concat([users, users.assign(value=5)]), home / "more.csv")
    assert "replace the data instead" in cli("update", "Shop", more, "--append")[2]
    assert "Warning: The values are not all 0 or 1" in cli("update", "Shop", more)[2]
    cli("update", "Shop", "--metric", "total")
    assert "empties the looks of earlier uploads" in shown()["codes"]["plan_changed"]
