"""Sums under many splits at once, against the kernel's under each."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abcore.stats import regrouping
from abcore.stats.kernel import sum_steps
from abcore.stats.moments import VALUE, StepFunctions, Steps
from abcore.stats.regrouping import Regrouping

LOOKS, USERS, OWNERS = 6, 150, 120


def drawn(rng, *, values=1, groups=2, cohorts=1, offset=0.0):
    user, look = np.nonzero(rng.random((USERS, LOOKS)) < 0.4)
    amounts = rng.exponential(size=(values, len(user))) * (rng.random(len(user)) < 0.6) + offset
    by_name = dict(zip([VALUE, "b", "c", "d"], amounts, strict=False))
    return Regrouping(
        steps=StepFunctions(Steps(user, look), by_name),
        owner=rng.integers(OWNERS, size=USERS),
        cohort=rng.integers(cohorts, size=USERS),
        owners=OWNERS,
        shape=(groups, cohorts, LOOKS),
    )


def assert_as_the_kernel(many, rng):
    groups, cohorts, looks = many.shape
    splits = rng.integers(groups, size=(3, OWNERS))
    for split, found in zip(splits, many.moments(splits), strict=True):
        cell = split[many.owner] * cohorts + many.cohort
        right = sum_steps(many.steps, cell, groups * cohorts, looks).grouped(groups, cohorts)
        for name, array in right.arrays().items():
            np.testing.assert_allclose(getattr(found, name), array, 1e-10, 1e-10, err_msg=name)
        assert (found.squares_of(VALUE) >= 0).all()


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    values=st.integers(1, 4),
    groups=st.integers(2, 6),
    cohorts=st.integers(1, 12),
    offset=st.sampled_from([0, -3, 1e9]),
)
def test_every_split_has_the_kernels_sums(seed, **design):
    rng = np.random.default_rng(seed)
    assert_as_the_kernel(drawn(rng, **design), rng)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_ordinary_steps_are_not_summed_split_by_split(monkeypatch, offset):
    rng = np.random.default_rng(1)
    many = drawn(rng, offset=offset)
    many.moments(rng.integers(2, size=(1, OWNERS)))
    monkeypatch.delattr(regrouping, "sum_steps")
    assert_as_the_kernel(many, rng)


def test_a_huge_order_that_is_refunded_costs_no_digits():
    rng = np.random.default_rng(2)
    many = drawn(rng)
    many.steps.values[VALUE][np.flatnonzero(~many.steps.at.is_last)[0]] = 1e10
    assert_as_the_kernel(many, rng)
