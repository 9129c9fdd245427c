"""Daily looks at simulated experiments: false winners within alpha, and true ones found."""

import numpy as np
import pytest

from tests.support.paired import Crowd, winners
from tests.support.results import is_within

pytestmark = pytest.mark.slow

RUNS = 400


def one(rng, users):
    return np.ones(users, int)


def a_few(rng, users):
    return 1 + rng.poisson(2, users)


def a_few_with_very_many(rng, users):
    return np.minimum(1 + rng.pareto(1.3, users), 400).astype(int)


def skewed(crowd, effect):
    return crowd.rng.lognormal(0, 1.5, len(crowd.user)) * (1 + effect * crowd.is_treated)


def tied(crowd, effect):
    """Exactly half are 2 or less, so that the median flips between 2 and 3."""
    return np.floor(1 + 4 * crowd.rng.random(len(crowd.user)) + effect * crowd.is_treated)


def alike_within_users(crowd, effect):
    level = crowd.of_user(crowd.rng.lognormal(0, 1, len(crowd.arm)))
    return level * crowd.rng.lognormal(0, 0.3, len(level)) * (1 + effect * crowd.is_treated)


QUANTILES = {
    "skewed": (one, 0.5, skewed, 0.8, {"quantile": 0.5}),
    "skewed, in the tail": (one, 0.5, skewed, 1.5, {"quantile": 0.95}),
    "tied": (one, 0.5, tied, 1.5, {"quantile": 0.5}),
    "90/10": (one, 0.1, skewed, 2.0, {"quantile": 0.75}),
    "totals that grow": (a_few, 0.5, alike_within_users, 0.8, {"quantile": 0.5}),
    "heavy users": (
        *(a_few_with_very_many, 0.5, alike_within_users, 2.0),
        {"quantile": 0.75, "quantile_of": "rows"},
    ),
    "heavy users, 90/10": (
        *(a_few_with_very_many, 0.1, alike_within_users, 4.0),
        {"quantile": 0.5, "quantile_of": "rows"},
    ),
}


def quantile_winners(case, runs, *, with_effect):
    rows, share, draw, effect, settings = QUANTILES[case]
    crowd = Crowd.of(runs, 2000, rows, share)
    return winners(crowd.bands({"value": draw(crowd, effect * with_effect)}, value="x", **settings))


@pytest.mark.parametrize("case", QUANTILES)
def test_quantiles(case):
    assert is_within(quantile_winners(case, RUNS, with_effect=False).sum(), RUNS)
    assert quantile_winners(case, 30, with_effect=True)[0] >= 0.8


def test_heavy_users_rows_taken_as_independent_name_false_winners():
    crowd = Crowd.of(60, 2000, a_few_with_very_many)
    values = {"value": alike_within_users(crowd, 0)}
    crowd.arm, crowd.entry = crowd.of_user(crowd.arm), crowd.time
    crowd.user = np.arange(len(crowd.user))
    assert winners(crowd.bands(values, value="x", quantile=0.75)).sum() > 0.3


def steps(crowd, effect):
    """The arm makes the last step likelier."""
    drawn = crowd.rng.integers(1, 4, len(crowd.user)).astype(float)
    is_raised = crowd.is_treated & (drawn == 1) & (crowd.rng.random(len(drawn)) < effect)
    drawn[is_raised] = 3
    drawn[np.unique(crowd.user, return_index=True)[1]] = 1
    return {"value": drawn}


def visits(crowd, effect):
    is_lost = ~crowd.is_treated & (crowd.rng.random(len(crowd.user)) < effect)
    return {"value": np.where(is_lost, np.nan, 1)}


def triggered_visits(crowd, effect):
    is_trigger = crowd.rng.random(len(crowd.user)) < 0.3
    return visits(crowd, effect) | {"trigger": np.where(is_trigger, 1, np.nan)}


def amounts(crowd, effect):
    return {"value": alike_within_users(crowd, effect)}


def purchases(crowd, effect):
    return {"value": (crowd.rng.random(len(crowd.user)) < 0.3 + effect * crowd.is_treated) * 1.0}


def products(crowd, effect):
    """The arm's users choose among more."""
    return {"value": np.floor(crowd.rng.random(len(crowd.user)) * (3 + effect * crowd.is_treated))}


OTHERS = {
    "last": (amounts, 0.5, {"value": "x", "metric": "last"}),
    "max": (amounts, 0.5, {"value": "x", "metric": "max"}),
    "distinct": (products, 6, {"value": "x", "metric": "distinct"}),
    "active periods": (visits, 0.3, {"metric": "active-periods"}),
    "at least": (visits, 0.3, {"value": "x", "at_least": 3}),
    "time to an event": (
        *(purchases, 0.15),
        {"value": "x", "metric": "time-to-event", "window": "48h", "lower_is_better": True},
    ),
    "funnel": (steps, 0.9, {"funnel": "event=a,b,c"}),
    "retention": (visits, 0.5, {"metric": "retention", "delay": 2, "window": "3d"}),
    "window in hours": (visits, 0.3, {"value": "x", "window": "36h"}),
    "trigger": (triggered_visits, 0.3, {"value": "x", "trigger": "event=a"}),
}


def other_winners(case, runs, *, with_effect):
    draw, effect, settings = OTHERS[case]
    crowd = Crowd.of(runs, 1500, a_few)
    return winners(crowd.bands(draw(crowd, effect * with_effect), **settings))


@pytest.mark.parametrize("case", OTHERS)
def test_other_kinds(case):
    false = other_winners(case, RUNS, with_effect=False).sum()
    print(f"False winners for {case}: {false:.1%}")
    assert is_within(false, RUNS)
    is_a_fall = OTHERS[case][2].get("lower_is_better", False)
    assert other_winners(case, 30, with_effect=True)[int(is_a_fall)] >= 0.8
