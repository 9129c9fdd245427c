"""New data for a saved experiment."""

import shutil

import pandas as pd
import pytest

import abcore
from tests.support.logs import EARLY, LATER, LOG, SHOP, written
from tests.support.results import assert_refusal, refused, same_looks


def test_append_replace_and_the_same_file_twice(cli, home, shown):
    early, later = written(EARLY, home / "early.csv"), written(LATER, home / "later.csv")
    cli("save", "Shop", early)
    assert_refusal(cli.refusal("update", "Shop", SHOP, "--append"), "overlap")
    assert cli("update", "Shop", later, "--append")[0] == 0
    assert_refusal(
        cli.refusal("update", "Shop", shutil.copy(later, home / "again.csv"), "--append"),
        "same_file",
    )
    assert same_looks(shown(), abcore.analyze(SHOP))
    assert "late_rows" not in shown()["codes"]

    late = pd.concat([LOG, EARLY.tail(1).assign(revenue=900)])
    assert cli("update", "Shop", written(late, home / "newer.csv"))[0] == 0
    assert "changed 8 past results, from 9 March 2026 on" in shown()["codes"]["late_rows"]
    (home / "broken.csv").write_text("a,b\n1,2\n")
    assert cli("update", "Shop", home / "broken.csv")[0] == 2
    assert same_looks(shown(), abcore.analyze(late))


def test_new_events_keep_the_old_assignments(cli, home, shown):
    assigned = written(LOG[["user_id", "variant"]].drop_duplicates(), home / "assigned.csv")
    cli(
        "save",
        "Shop",
        written(EARLY.drop(columns="variant"), home / "events.csv"),
        "--assignments",
        assigned,
    )
    assert cli("update", "Shop", written(LOG.drop(columns="variant"), home / "events.csv"))[0] == 0
    assert same_looks(shown(), abcore.analyze(home / "events.csv", assignments=assigned))


def test_each_upload_of_a_file_without_time_is_the_next_look(cli, home, shown):
    untimed = LOG.drop(columns="timestamp")
    cli("save", "Shop", written(untimed.head(2000), home / "log.csv"), "--horizon", "4")
    (first,) = shown()["comparisons"][0]["looks"]
    cli("update", "Shop", written(untimed, home / "log.csv"))
    cli("update", "Shop", written(untimed[::-1], home / "log.csv"))
    kept, second = shown()["comparisons"][0]["looks"]
    assert kept == first
    (alone,) = abcore.analyze(untimed, alpha=0.9 * 0.05 * (4 - 1) / 16).to_dict()["comparisons"][0][
        "looks"
    ]
    assert second["low"] == pytest.approx(alone["low"])


def test_a_result_from_python_is_saved_as_its_sums(shown):
    abcore.save("Shop", abcore.analyze(EARLY), hypothesis="More revenue")
    with refused("other_plan"):
        abcore.save("Shop", abcore.analyze(LOG, alpha=0.2), replace=True)
    abcore.save("Shop", abcore.analyze(LOG), replace=True)
    assert same_looks(shown(), abcore.analyze(LOG))


def test_appended_assignments_add_to_the_old_ones(cli, home, shown):
    for name, rows in (("old", LOG[LOG.user_id < 700]), ("new", LOG[LOG.user_id >= 700])):
        written(rows.drop(columns="variant"), home / f"{name}.csv")
        written(rows[["user_id", "variant"]].drop_duplicates(), home / f"{name}-arms.csv")
    cli("save", "Shop", home / "old.csv", "--assignments", home / "old-arms.csv")
    assert (
        cli("update", "Shop", home / "new.csv", "--assignments", home / "new-arms.csv", "--append")[
            0
        ]
        == 0
    )
    assert same_looks(
        shown(),
        abcore.analyze(LOG.drop(columns="variant"), assignments=LOG[["user_id", "variant"]]),
    )


def test_what_new_data_or_a_new_plan_would_quietly_change_is_said(cli, home, shown):
    users = pd.DataFrame({"variant": ["A", "B"] * 400, "value": [0, 1, 1, 0, 0] * 160})
    cli("save", "Shop", written(users, home / "first.csv"))
    more = written(pd.concat([users, users.assign(value=5)]), home / "more.csv")
    assert_refusal(cli.refusal("update", "Shop", more, "--append"), "overlap")
    assert "Warning: The values are not all 0 or 1" in cli("update", "Shop", more)[2]
    cli("update", "Shop", "--metric", "total")
    assert "empties the results of earlier uploads" in shown()["codes"]["plan_changed"]
