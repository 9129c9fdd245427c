"""Saving an experiment, changing its plan, and passing it on."""

import json

import abcore
from tests.support.logs import EARLY, LOG, SHOP, shop_log, written
from tests.support.results import assert_refusal, changes_of_plan, same_looks


def test_a_saved_experiment_shows_what_analyze_does_without_its_file(cli, home, shown, monkeypatch):
    path = written(shop_log(lift=0.6), home / "log.csv")
    flags = [
        "--value",
        "revenue",
        "--covariate",
        "history",
        "--by",
        "country",
        "--cap",
        "99%",
        "--json",
    ]
    expected = json.loads(cli("analyze", path, *flags)[1])
    assert cli("save", "Shop", path, "--hypothesis", "More revenue", *flags)[0] == 0
    path.unlink()
    monkeypatch.setattr("abcore.ingest.sources.workspace.duckdb", None)
    found = shown("SHOP")
    assert {key: found[key] for key in expected if key not in ("plan", "guessed")} == {
        k: v for k, v in expected.items() if k not in ("plan", "guessed")
    }
    assert found["plan"] == expected["plan"] | {"cap": repr(expected["cap"])}
    assert {"user", "arm", "time", "every", "metric", "control"} <= found["plan"].keys()
    assert cli("update", "Shop", "--alpha", "0.1")[0] == 0


def test_names_list_archive_and_delete(cli, home):
    assert "No saved experiments" in cli("list")[1]
    assert not (home / "abcore.sqlite").exists()
    cli("save", "A running one", written(EARLY, home / "early.csv"))
    cli("save", "Shop", SHOP)
    assert_refusal(cli.refusal("save", "shop", SHOP), "name_taken")
    assert_refusal(cli.refusal("show", "Shap"), "no_such_experiment", close="Shop")

    def names(*flags):
        return [
            each["name"] for each in json.loads(cli("list", "--json", *flags)[1])["experiments"]
        ]

    assert names() == ["Shop", "A running one"]
    cli("decide", "Shop", "Shipped it", "--on", "2026-03-17")
    assert names() == ["A running one", "Shop"]
    assert "Shipped it (decided 17 March 2026)" in cli("show", "Shop")[1]
    cli("archive", "Shop")
    assert names() == ["A running one"]
    assert names("--archived") == ["A running one", "Shop"]
    assert cli("delete", "Shop")[0] == 2
    assert cli("delete", "Shop", "--yes")[0] == 0
    assert names("--archived") == ["A running one"]


def test_plan_changes_are_on_record_beside_the_verdict(cli, shown):
    cli("save", "Shop", SHOP, "--horizon", "14")
    assert "plan_changed" not in shown()["codes"]
    cli("update", "Shop", "--metric", "mean")
    cli("update", "Shop", "--alpha", "0.01", "--lower-is-better")
    assert cli("update", "Shop", "--method", "static")[0] == 2
    found = shown()
    assert same_looks(found, abcore.analyze(SHOP, horizon=14, metric="mean", alpha=0.01))
    assert "plan_changed" in found["verdict"]["doubts"]
    replaced = {name: was for change in changes_of_plan() for name, was in change.items()}
    assert replaced.items() >= {"metric": "total", "alpha": None}.items()
    assert "announced 'Ship variant, if the plan" in found["codes"]["verdict_withdrawn"]


def test_export_and_import_keep_everything_but_the_followed_path(cli, home, shown, monkeypatch):
    cli("save", "Shop", written(LOG, home / "secret-place.csv"), "--follow")
    cli("decide", "Shop", "Ship")
    before = shown()
    assert cli("export", "Shop", home / "shop.abcore", "--all-data")[0] == 0
    assert cli("export", "Shop", home / "shop.abcore")[0] == 2
    assert str(home).encode() not in (home / "shop.abcore").read_bytes()
    assert_refusal(cli.refusal("import", home / "shop.abcore"), "name_taken")
    assert_refusal(cli.refusal("import", SHOP), "not_an_export")
    monkeypatch.setenv("ABCORE_HOME", str(home / "elsewhere"))
    assert cli("import", home / "shop.abcore")[0] == 0
    assert shown() == before | {"experiment": before["experiment"] | {"followed": False}}
    assert cli("update", "Shop", "--metric", "mean")[0] == 0
    assert same_looks(shown(), abcore.analyze(SHOP, metric="mean"))


def test_a_log_may_be_its_own_assignments(cli, shown):
    assert cli("save", "Shop", SHOP, "--assignments", SHOP)[0] == 0
    assert same_looks(shown(), abcore.analyze(SHOP, assignments=SHOP))


def test_assignments_in_the_folder_of_events_are_not_events(cli, home, shown):
    (folder := home / "export").mkdir()
    events = written(LOG.drop(columns="variant"), folder / "events.csv")
    assigned = written(LOG[["user_id", "variant"]].drop_duplicates(), folder / "arms.csv")
    assert cli("save", "Shop", folder, "--assignments", assigned, "--follow")[0] == 0
    assert same_looks(shown(), abcore.analyze(events, assignments=assigned))
