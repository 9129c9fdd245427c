"""The lift's band, and the looks that have no band."""

import numpy as np
import pytest
from scipy import optimize

import abcore
from tests.support.logs import one_row_each
from tests.support.results import looks_of


@pytest.mark.parametrize("sign", [1, -1])
def test_the_lift_band_is_fiellers(sign):
    control, arm = sign * np.random.default_rng(0).normal([[5], [7]], [[3], [2]], (2, 60))
    (row,) = looks_of(abcore.analyze(one_row_each(control, arm)))
    own = np.array([control.var(ddof=1), arm.var(ddof=1)])
    squares = (row["high"] - row["estimate"]) ** 2 * own / own.sum()

    def excess(lift):
        return (
            (row["estimate"] - lift * abs(control.mean())) ** 2
            - squares[1]
            - (1 + sign * lift) ** 2 * squares[0]
        )

    roots = optimize.brentq(excess, -5, row["lift"]), optimize.brentq(excess, row["lift"], 5)
    assert (row["lift_low"], row["lift_high"]) == pytest.approx(roots)


def test_a_lift_is_absent_without_a_clear_baseline():
    (at_zero,) = looks_of(abcore.analyze(one_row_each(np.zeros(50), np.arange(50))))
    (near_zero,) = looks_of(abcore.analyze(one_row_each(np.arange(50) - 24, np.arange(50))))
    assert at_zero["lift"] is None
    assert at_zero["low"] > 0
    assert near_zero["lift"] == 48
    assert near_zero["lift_low"] is None


@pytest.mark.parametrize(
    ("control", "arm", "reason"),
    [
        (np.arange(19), np.arange(50), "fewer than 20 users"),
        (np.arange(99) < 4, np.arange(99) < 5, "fewer than 10 users have a non-zero"),
        (np.full(3000, 0.1), np.full(7000, 0.1), "do not vary"),
        (np.full(3000, 0.1), np.full(7000, 0.3), "do not vary"),
    ],
)
def test_thin_data_give_a_reason_and_no_band(control, arm, reason):
    (row,) = looks_of(abcore.analyze(one_row_each(control, arm)))
    assert row["low"] is None
    assert row["high"] is None
    assert row["n_arm"] == len(arm)
    assert reason in row["closed_reason"]
