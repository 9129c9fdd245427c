"""The joint critical values, against direct integration and simulation."""

from collections import deque

import numpy as np
import pytest
from scipy import stats

from abcore.stats.sequential import critical_values, error_spent, joint_critical_values


def brownian(looks):
    time = np.arange(1.0, looks + 1)
    return np.sqrt(np.minimum.outer(time, time) / np.maximum.outer(time, time))


def cohort(looks):
    time = np.arange(1.0, looks + 1)
    covariance = 1 + 4 / np.maximum.outer(time, time)
    return covariance / np.sqrt(np.outer(1 + 4 / time, 1 + 4 / time))


def values_for(correlation, horizon=28, is_open=None):
    looks = len(correlation)
    spent = error_spent(np.arange(1.0, looks + 1), horizon, 0.05)
    is_open = np.ones(looks, bool) if is_open is None else is_open
    return spent, joint_critical_values(spent, correlation, is_open)


@pytest.mark.parametrize(
    ("correlation", "horizon"),
    [(brownian(28), 28), (cohort(28), 28), (brownian(120), 120), (cohort(60), 14)],
    ids=["observed once", "fixed cohort", "120 looks", "past the horizon"],
)
def test_the_error_spent_is_the_error_made(correlation, horizon):
    spent, values = values_for(correlation, horizon)
    draws = np.random.default_rng(0).standard_normal((len(values), 200_000), np.float32)
    paths = np.linalg.cholesky(correlation).astype(np.float32) @ draws
    missed = np.logical_or.accumulate(np.abs(paths) >= values[:, None]).mean(1)
    assert np.all(np.abs(missed - spent) < 4 * np.sqrt(spent / 200_000))


def test_three_looks_match_the_multivariate_normal():
    spent, values = values_for(brownian(3), horizon=3)
    normal = stats.multivariate_normal(cov=brownian(3), abseps=1e-7, seed=0)
    assert 1 - normal.cdf(values, lower_limit=-values) == pytest.approx(spent[-1], abs=2e-5)


def test_it_is_spending_at_two_looks_and_narrower_after():
    spent, values = values_for(brownian(28))
    with_look_before = np.r_[np.nan, np.diagonal(brownian(28), 1)]
    spending = critical_values(spent, with_look_before, np.ones(28, bool))
    assert values[:2] == pytest.approx(spending[:2], abs=2e-3)
    assert np.all(values[4:] < spending[4:])
    assert (spending[-1], values[-1]) == pytest.approx((2.47, 2.29), abs=0.006)


def test_looks_that_repeat_each_other_cost_nothing():
    spent, values = values_for(np.ones((10, 10)))
    assert values == pytest.approx(stats.norm.isf(spent / 2), abs=1e-4)


def test_later_looks_change_no_earlier_value():
    assert values_for(brownian(10))[1] == pytest.approx(values_for(brownian(40))[1][:10], abs=1e-6)


def test_a_closed_look_hands_on_its_error_and_an_unknown_correlation_starts_afresh():
    correlation, is_open = brownian(6), np.array([False, False, True, True, True, True])
    correlation[:4, 4:] = correlation[4:, :4] = np.nan
    spent, values = values_for(correlation, is_open=is_open)
    assert np.isnan(values[:2]).all()
    assert values[2] == pytest.approx(stats.norm.isf(spent[2] / 2))
    assert values[4] == pytest.approx(stats.norm.isf((spent[4] - spent[3]) / 2))


def test_the_first_looks_of_a_known_design_get_the_values_that_they_would_alone(monkeypatch):
    looks, is_open = np.arange(1.0, 13), np.arange(12) != 3
    correlation = np.sqrt(np.minimum.outer(looks, looks) / np.maximum.outer(looks, looks))
    spent = 0.05 * (looks / 12) ** 2

    def first_seven(scale):
        return joint_critical_values(scale * spent[:7], correlation[:7, :7], is_open[:7])

    joint_critical_values(spent, correlation, is_open)
    reused, stricter = first_seven(1), first_seven(0.5)
    monkeypatch.setattr("abcore.stats.sequential._latest", deque())
    np.testing.assert_array_equal(reused, first_seven(1))
    assert (stricter > reused)[is_open[:7]].all()
