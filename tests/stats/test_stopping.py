"""The stopping rules."""

from datetime import UTC, datetime

import pandas as pd
import pytest

import abcore
from abcore.report.data import payload
from tests.support.logs import SHOP, scripted, shop_log
from tests.support.results import analysis_of, codes, looks_of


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
        (
            [[0, 0, 0]],
            {"margin": 0.1, "metric": "total", "horizon": 3},
            ("no_difference", None, 3, True),
        ),
        ([[0, 0], [-0.5, -0.5]], {"margin": 0.1}, ("no_difference", None, 1, True)),
        ([[0.2, 0.2]], {"split": "A=9,B=1"}, ("check_data", None, 1, True)),
    ],
)
def test_rules(paths, plan, expected):
    verdict = abcore.analyze(scripted(*paths), counts="cumulative", **plan).verdict
    assert (verdict.outcome, verdict.arm, verdict.look, verdict.still_supported) == expected
    assert verdict.action == ("continue" if expected[0] == "continue" else "stop")


def as_seen_at(now, **plan):
    return payload(analysis_of(SHOP, now=now, value="revenue", **plan))


def test_the_period_in_progress_decides_nothing():
    during = as_seen_at(datetime(2026, 3, 12, 12, tzinfo=UTC), horizon=14)
    after = as_seen_at(datetime(2026, 3, 13, 0, tzinfo=UTC), horizon=14)
    assert during["verdict"]["outcome"] == "continue"
    assert after["verdict"]["period"] == "2026-03-12"
    assert [row["provisional"] for row in during["comparisons"][0]["looks"][6:8]] == [False, True]


def test_periods_end_by_the_clock_of_the_time_zone():
    late = as_seen_at(datetime(2026, 3, 12, 3, tzinfo=UTC), horizon=14, timezone="America/New_York")
    assert late["verdict"]["outcome"] == "continue"


def test_a_verdict_in_a_period_cut_short_is_provisional():
    log = pd.read_csv(SHOP)
    result = abcore.analyze(log[log.timestamp < "2026-03-14 12"], horizon=14, min_looks=10)
    assert result.verdict.provisional
    assert "partial_period" in codes(result)
    assert not abcore.analyze(
        log[log.timestamp < "2026-03-15"], horizon=14, min_looks=10
    ).verdict.provisional


def test_empty_periods_are_looks():
    log = shop_log()
    rows = looks_of(abcore.analyze(log[log.timestamp.dt.day != 8], value="revenue"))
    assert len(rows) == 14
    assert rows[6]["period"] == "2026-03-08"
    assert rows[6]["estimate"] == pytest.approx(rows[5]["estimate"])
