"""The stopping rules and the health checks."""

from datetime import UTC, datetime

import pandas as pd
import pytest

import abcore
from abcore.analysis.judged import judge
from abcore.analysis.study import Study
from abcore.ingest.read import open_files
from abcore.options import Options
from abcore.views.payload import payload
from tests.logs import SHOP, codes, looks_of, scripted, shop_log, written


# A standard error is 0.014, so 0.2 is clear and 0 is not.
@pytest.mark.parametrize(
    ("paths", "plan", "expected"),
    [
        ([[0, 0.2, 0.2]], {}, ("ship", "B", 2, True)),
        ([[0, 0.2, 0]], {}, ("ship", "B", 2, False)),
        ([[0.2, 0.2, 0.2]], {"min_looks": 3}, ("ship", "B", 3, True)),
        ([[0, 0.2, 0.2]], {"lower_is_better": True}, ("keep_control", None, 2, True)),
        ([[0, 0.2], [0, 0.3]], {}, ("ship", "C", 2, True)),
        ([[-0.2, -0.2], [0, 0]], {}, ("continue", None, None, None)),
        ([[-0.2, -0.2], [0, -0.2]], {}, ("keep_control", None, 2, True)),
        ([[0.2, 0, -0.2]], {}, ("check_data", "B", 3, True)),
        ([[-0.2, 0.2]], {}, ("check_data", None, 2, True)),
        ([[0, 0, 0]], {"horizon": 2}, ("inconclusive", None, 2, True)),
        ([[0, 0, 0.2]], {"horizon": 2}, ("ship", "B", 3, True)),
        ([[0] * 30], {}, ("continue", None, None, None)),
        ([[0, 0]], {"margin": 0.1}, ("no_difference", None, 1, True)),
        ([[0, 0]], {"margin": "1%"}, ("no_difference", None, 1, True)),
        ([[0, 0]], {"margin": "0.1%"}, ("continue", None, None, None)),
        ([[0, 0.09]], {"margin": 0.1}, ("no_difference", None, 1, False)),
        ([[0, 0.3]], {"margin": 0.1}, ("ship", "B", 2, True)),
        ([[0, 0, 0]], {"margin": 0.1, "metric": "total", "horizon": 3}, ("no_difference", None, 3, True)),
        ([[0, 0], [-0.5, -0.5]], {"margin": 0.1}, ("no_difference", None, 1, True)),
        ([[0.2, 0.2]], {"split": "A=9,B=1"}, ("check_data", None, 1, True)),
    ],
)
def test_rules(paths, plan, expected):
    verdict = abcore.analyze(scripted(*paths), counts="cumulative", **plan).verdict
    assert (verdict.outcome, verdict.arm, verdict.look, verdict.still_supported) == expected
    assert verdict.action == ("continue" if expected[0] == "continue" else "stop")


@pytest.mark.parametrize(
    ("paths", "plan", "words"),
    [
        ([[0, 0.2, 0]], {}, "B was ahead at period 2; no longer clear"),
        ([[0.2]], {"margin": 0.5}, "inside the margin"),
        ([[0.2], [0]], {}, "beat the control, not the other arms"),
        ([[0, 0.3]], {"margin": 0.1}, "is withdrawn"),
        ([[0, 0]], {"horizon": 2}, "ruled out"),
    ],
)
def test_the_verdict_says_what_it_does_not_mean(paths, plan, words):
    assert words in str(abcore.analyze(scripted(*paths), counts="cumulative", **plan).verdict)


def test_continue_says_how_much_longer():
    growing = abcore.analyze(scripted([0.03] * 5, users=0, growth=2000), counts="cumulative")
    assert growing.to_dict()["outlook"]["status"] == "reached"
    assert (
        "more periods would give an 80% chance of showing an effect the size of the current estimate"
        in growing.verdict.reason
    )
    small = abcore.analyze(shop_log(fixed=True, users=100), value="revenue", margin="1%")
    assert "too small" in small.verdict.reason and small.verdict.headline == "Continue: more users are needed"


def analysis_of(log, now, **plan):
    measured = Study.of(open_files(log), Options.parse({"value": "revenue", **plan})).analysis.measured
    return payload(judge(measured, now=now))


def test_the_period_in_progress_decides_nothing():
    during = analysis_of(SHOP, datetime(2026, 3, 11, 12, tzinfo=UTC), horizon=14)
    after = analysis_of(SHOP, datetime(2026, 3, 12, 0, tzinfo=UTC), horizon=14)
    assert (during["verdict"]["outcome"], after["verdict"]["period"]) == ("continue", "2026-03-11")
    assert [row["provisional"] for row in during["comparisons"][0]["looks"][5:7]] == [False, True]


def test_periods_end_by_the_clock_of_the_time_zone():
    late = analysis_of(SHOP, datetime(2026, 3, 12, 3, tzinfo=UTC), horizon=14, timezone="America/New_York")
    assert late["verdict"]["outcome"] == "continue"


def test_a_verdict_in_a_period_cut_short_is_provisional():
    log = pd.read_csv(SHOP)
    result = abcore.analyze(log[log.timestamp < "2026-03-14 12"], horizon=14, min_looks=10)
    assert result.verdict.provisional and "partial_period" in codes(result)
    assert not abcore.analyze(log[log.timestamp < "2026-03-15"], horizon=14, min_looks=10).verdict.provisional


def test_a_test_row_before_launch_names_the_start_to_use():
    log = shop_log()
    early = pd.concat([log.head(1).assign(user_id="tester", timestamp=pd.Timestamp("2026-02-01")), log])
    notes = {note.code: note.message for note in abcore.analyze(early, value="revenue").notes}
    assert "--start 2026-03-02" in notes["slow_start"] and "past_horizon" in notes
    assert not codes(abcore.analyze(early, value="revenue", start="2026-03-02")) & {"slow_start", "past_horizon"}


def test_an_uneven_split_warns_unless_it_was_planned():
    log = shop_log(users=2000, arms="AAAB")
    assumed, stated = abcore.analyze(log, value="revenue"), abcore.analyze(log, value="revenue", split="A=3,B=1")
    assert "sample_ratio" in codes(assumed) and assumed.verdict.outcome != "check_data"
    assert "sample_ratio" not in codes(stated)


def test_a_healthy_log_raises_no_warning():
    assert [note for note in abcore.analyze(SHOP, horizon=14).notes if note.level != "info"] == []


def test_buyers_only_is_said_in_the_verdict(home):
    log = shop_log(lift=1.5)
    buyers = log[log.revenue > 0]
    assert "among users who appear in this log" in abcore.analyze(buyers, value="revenue").verdict.reason
    assignments = written(log[["user_id", "variant"]].drop_duplicates(), home / "assigned.csv")
    assert "buyers_only" not in codes(abcore.analyze(buyers, value="revenue", assignments=assignments))


def test_one_user_holding_the_variance_and_an_early_verdict_are_noted():
    log = shop_log()
    log.loc[500, "revenue"] = 50_000
    assert "dominant_user" in codes(abcore.analyze(log, value="revenue"))
    assert "dominant_user" not in codes(abcore.analyze(log, value="revenue", cap="99%"))
    assert "early_verdict" in codes(abcore.analyze(shop_log(days=4, lift=3), value="revenue"))


def test_empty_periods_are_looks():
    log = shop_log()
    rows = looks_of(abcore.analyze(log[log.timestamp.dt.day != 8], value="revenue"))
    assert len(rows) == 14 and rows[6]["period"] == "2026-03-08"
    assert rows[6]["estimate"] == pytest.approx(rows[5]["estimate"])
