"""Stored data are never lost to a slip, and never left lying about."""

import io
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

import abcore
from tests.support.logs import EARLY, LATER, LOG, SHOP, one_row_each, written
from tests.support.results import assert_refusal, refused, same_looks

pytestmark = pytest.mark.slow

LAST_DAY = LOG[LOG.timestamp >= "2026-03-16"]


def history(shown):
    return [entry["text"] for entry in shown()["experiment"]["history"] if entry["kind"] == "data"]


def test_a_script_is_told_what_a_replacement_loses_and_can_undo_it(cli, shown, home):
    cli("save", "Shop", SHOP)
    assert_refusal(cli.refusal("undo", "Shop"), "nothing_to_undo")
    errors = cli("update", "Shop", written(LAST_DAY, home / "day.csv"))[2]
    assert "abcore undo Shop" in errors
    assert "12: 5 March 2026 to 16 March 2026" in errors
    assert cli("undo", "Shop")[0] == 0
    assert same_looks(shown(), abcore.analyze(SHOP))
    assert cli("update", "Shop", "--metric", "mean")[0] == 0, "the rows must be back too"
    cli("undo", "Shop")
    assert shown()["rows"]["used"] == len(LAST_DAY)
    assert [text.split(":")[0] for text in history(shown)] == [
        "Saved from 'shop.csv'",
        "Replaced with 'day.csv'",
        "Went back to 'shop.csv'",
        "Went back to 'day.csv'",
    ]


@pytest.mark.parametrize(("answer", "rows"), [("n", len(LOG)), ("y", len(LAST_DAY))])
def test_a_person_at_a_terminal_is_asked_first(cli, shown, home, monkeypatch, answer, rows):
    cli("save", "Shop", SHOP)
    typed = io.StringIO(answer)
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    assert "Replace them?" in cli("update", "Shop", written(LAST_DAY, home / "day.csv"))[2]
    assert shown()["rows"]["used"] == rows


def test_a_partial_overlap_is_refused_or_counted_once(cli, shown, home):
    cli("save", "Shop", written(EARLY, home / "early.csv"))
    overlapping = written(LOG[len(EARLY) - 3 :], home / "later.csv")
    assert_refusal(cli.refusal("update", "Shop", overlapping, "--append"), "overlap", rows=3)
    cli("update", "Shop", "--drop-duplicates")
    assert cli("update", "Shop", overlapping, "--append")[0] == 0
    assert same_looks(shown(), abcore.analyze(SHOP))


@pytest.mark.parametrize("columns", [{"date": "2026-03-05"}, {}], ids=["dated", "without time"])
def test_without_ids_the_same_rows_in_another_order_are_refused(cli, shown, home, columns):
    day = one_row_each([0, 1, 0] * 30, [0, 1] * 40).assign(**columns)
    cli("save", "Shop", written(day, home / "day.csv"), "--user", "none")
    assert_refusal(
        cli.refusal("update", "Shop", written(day[::-1], home / "again.csv"), "--append"), "overlap"
    )
    following = day[:-1].assign(**dict.fromkeys(columns, "2026-03-06"))
    assert cli("update", "Shop", written(following, home / "next.csv"), "--append")[0] == 0
    assert shown()["rows"]["used"] == 2 * len(day) - 1


@pytest.mark.parametrize("content", ["", "user_id,variant,timestamp,revenue\n"])
def test_an_empty_append_is_no_change(cli, shown, home, content):
    cli("save", "Shop", SHOP)
    before = shown()
    (home / "empty.csv").write_text(content)
    assert cli("update", "Shop", home / "empty.csv", "--append")[0] == 0
    assert shown() == before


@pytest.mark.parametrize("good", [EARLY, LOG], ids=["the same export", "a newer one"])
def test_good_data_repair_a_damaged_copy(cli, home, good):
    cli("save", "Shop", written(EARLY, home / "log.csv"))
    with closing(sqlite3.connect(home / "abcore.sqlite")) as connection, connection:
        connection.execute("UPDATE contents SET content = x'00'")
    assert_refusal(cli.refusal("update", "Shop", "--metric", "mean"), "damaged_copy")
    assert cli("update", "Shop", written(good, home / "log.csv"))[0] == 0
    assert cli("update", "Shop", "--metric", "mean")[0] == 0


def test_a_failed_write_leaves_the_earlier_report(home):
    (report := home / "report.html").write_text("earlier")
    limited = "import resource, sys, abcore.app.cli"
    limited += "; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6,) * 2)"
    command = [sys.executable, "-c", f"{limited}; sys.exit(abcore.app.cli.main())"]
    done = subprocess.run([*command, "analyze", SHOP, "--report", report], capture_output=True)
    assert b"Cannot write" in done.stderr
    assert report.read_text() == "earlier"
    assert [path.name for path in home.iterdir()] == ["report.html"]


def test_a_summary_comes_with_its_report_which_says_when_it_was_made(cli, home, monkeypatch):
    cli("save", "Shop", SHOP)
    monkeypatch.setattr("abcore.core.timeline.now", lambda: datetime(2031, 1, 2, tzinfo=UTC))
    assert cli("show", "Shop", "--summary", "--report", home / "report.html")[0] == 0
    assert "made by abcore on 2031-01-02" in (home / "report.html").read_text()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_copy_of_the_data_outlives_the_process(home, ending):
    code = (
        "import sys; from abcore.ingest.sources.inputs import Inputs; "
        "held = Inputs.of_log(sys.argv[1]).snapshot(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(home)}
    with subprocess.Popen([sys.executable, "-c", code, SHOP], env=environment, **pipes) as process:
        process.stdout.readline()
        assert [path.stat().st_size for path in home.glob("*/*/*")] == [SHOP.stat().st_size]
        process.send_signal(ending)
        process.wait()
    for _ in range(600):
        if not any(home.iterdir()):
            break
        time.sleep(0.05)
    assert list(home.iterdir()) == []


def test_sums_are_replaced_under_the_same_percentile_cap(shown):
    abcore.save("Shop", abcore.analyze(EARLY, cap="99%"))
    for log in (LOG[:-500], LOG):
        abcore.save("Shop", abcore.analyze(log, cap="99%"), replace=True)
    assert same_looks(shown(), abcore.analyze(LOG, cap="99%"))
    with refused("other_plan"):
        abcore.save("Shop", abcore.analyze(LOG, cap="9%"), replace=True)


def test_an_append_can_be_undone_too(cli, shown, home):
    cli("save", "Shop", written(EARLY, home / "early.csv"))
    cli("update", "Shop", written(LATER, home / "later.csv"), "--append")
    cli("undo", "Shop")
    assert shown()["rows"]["used"] == len(EARLY)


def test_undo_keeps_a_plan_that_was_changed_since(cli, shown, home):
    cli("save", "Shop", written(EARLY, home / "early.csv"))
    cli("update", "Shop", SHOP)
    cli("update", "Shop", "--lower-is-better", "--cap", "50")
    cli("undo", "Shop")
    assert shown()["plan"]["lower_is_better"]
    assert same_looks(shown(), abcore.analyze(EARLY, cap=50))


def test_the_warning_on_rows_as_users_outlasts_a_change(cli, shown, home):
    cli("save", "Shop", written(one_row_each(range(50), range(50)), home / "users.csv"))
    cli("update", "Shop", "--cap", "30")
    levels = {note["code"]: note["level"] for note in shown()["notes"]}
    assert levels["no_user_column"] == "warning"


def test_a_change_of_metrics_is_said_in_a_few_words(cli, shown, home):
    def plan_with(*metrics):
        (home / "plan.json").write_text(json.dumps({"metrics": metrics}))
        return home / "plan.json"

    first, second = ({"name": name, "value": "revenue"} for name in ("First", "Second"))
    cli("save", "Shop", SHOP, "--plan", plan_with(first, second))
    cli("update", "Shop", "--plan", plan_with(second | {"cap": 9}))
    said = "the metric 'First' removed, cap (winsorise) from not set to 9 for 'Second' ("
    assert said in shown()["codes"]["plan_changed"]
