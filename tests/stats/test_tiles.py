"""Products between looks against a table of every user at every look."""

import numpy as np
import pytest

from abcore.stats import tiles
from abcore.stats.kernel import sum_steps
from abcore.stats.moments import VALUE, StepFunctions, Steps
from abcore.stats.tiles import Ages, moments_of, sum_products

LOOKS, GROUPS = 7, 4


def drawn(seed, users, offset=0.0):
    """The last group is empty, some users never appear, and one value never changes."""
    rng = np.random.default_rng(seed)
    user, look = np.nonzero(rng.random((users, LOOKS)) < 0.35)
    values = {
        VALUE: rng.exponential(size=len(user)) * (rng.random(len(user)) < 0.6) + offset,
        "fixed": rng.normal(size=users)[user],
        "other": rng.normal(size=len(user)),
    }
    return StepFunctions(Steps(user, look), values), rng.integers(GROUPS - 1, size=users)


def in_full(steps, users):
    table = np.full((users, LOOKS, len(steps.values)), np.nan)
    for step, (user, look) in enumerate(zip(steps.at.user, steps.at.look, strict=True)):
        table[user, look:] = [each[step] for each in steps.values.values()]
    return table


@pytest.mark.parametrize("users", [0, 3, 60, 2500])
@pytest.mark.parametrize("looks", [LOOKS, 4])
@pytest.mark.parametrize(("by_age", "offset"), [(False, 0), (True, 0), (False, 1e9)])
def test_every_two_looks(monkeypatch, users, looks, by_age, offset):
    monkeypatch.setattr(tiles, "_CELLS_AT_A_TIME", 3000)
    steps, group = drawn(users, users, offset)
    table, ages = in_full(steps, users), None
    if by_age:
        ages = Ages(np.isnan(table[..., 0]).sum(1), most=3)
        table[..., 0] /= np.clip(np.arange(1, LOOKS + 1) - ages.entry[:, None], 1, 3)
    found = sum_products(steps, group, GROUPS, looks, ages)
    for own, earlier in np.ndindex(GROUPS, looks):
        present = table[(group == own) & ~np.isnan(table[:, earlier, 0]), earlier:looks]
        mean = present.sum(0) / max(len(present), 1)
        right = np.einsum("ui,utj->tij", (present - mean)[:, 0], present - mean)
        assert found.users[own, earlier] == len(present)
        np.testing.assert_allclose(found.carried[own, earlier, earlier:], mean, 1e-12, 1e-12)
        np.testing.assert_allclose(found.between[own, earlier, earlier:], right, atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_the_moments_in_the_products_are_the_kernels(seed):
    steps, group = drawn(seed, 300)
    found = moments_of(sum_products(steps, group, GROUPS, LOOKS), steps, group)
    for name, right in sum_steps(steps, group, GROUPS, LOOKS).arrays().items():
        np.testing.assert_allclose(getattr(found, name), right, atol=1e-9, err_msg=name)


def test_steps_that_are_shared_are_tiled_again_for_other_groups():
    steps, group = drawn(0, 200)
    sum_products(steps, group, GROUPS, LOOKS)
    fresh, _ = drawn(0, 200)
    found, right = (sum_products(each, group[::-1], GROUPS, LOOKS) for each in (steps, fresh))
    np.testing.assert_array_equal(found.between, right.between)
