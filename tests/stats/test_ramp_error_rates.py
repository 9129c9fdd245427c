"""False winners in simulated experiments with no effect, each beside the plain difference."""

from dataclasses import replace

import numpy as np
import pytest

from abcore.core.timeline import DAY, HOUR, Timeline
from abcore.stats import ramps
from abcore.stats.traffic import Entries
from tests.support.designs import (
    DROPPED_ARM,
    LATE_ARM,
    RAMP,
    RAMP_PLAN,
    STEADY,
    analysed,
    draw,
    names_a_winner,
)
from tests.support.results import is_within

pytestmark = pytest.mark.slow

RUNS = 1500
"""So many runs reject a rate of 6.5%."""
PLAIN_RUNS = 40


def winner_rate(runs, design, plan):
    return np.mean([names_a_winner(analysed(draw(seed, **design), **plan)) for seed in range(runs)])


@pytest.mark.parametrize(
    ("design", "plan"),
    [
        ({"schedule": RAMP}, {}),
        ({"schedule": LATE_ARM}, {}),
        ({"schedule": DROPPED_ARM}, {}),
        ({"schedule": STEADY, "cluster_spread": 1.2}, {"cluster": "account_id"}),
        ({"schedule": RAMP, "cluster_spread": 0.6}, {"cluster": "account_id"}),
    ],
    ids=["ramp", "late arm", "dropped arm", "clusters", "ramped clusters"],
)
def test_false_winners_stay_within_alpha_where_the_plain_difference_fails(design, plan):
    assert is_within(winner_rate(RUNS, design, plan), RUNS)
    assert winner_rate(PLAIN_RUNS, design, {"stratify": "none"}) > 0.5


def test_the_runs_are_enough_to_reject_a_small_excess():
    assert not is_within(0.065, RUNS)


def test_a_true_effect_is_found_on_a_ramp_and_its_band_covers_it():
    analyses = [analysed(draw(seed, RAMP, lift=0.5), **RAMP_PLAN) for seed in range(60)]
    bands = [each.primary.bands[1].lift_band for each in analyses]
    assert np.mean([each.decision.outcome == "ship" for each in analyses]) > 0.9
    assert is_within(np.mean([not low[-1] < 0.5 < high[-1] for low, high in bands]), 60)


def test_a_change_at_noon_is_as_safe_as_one_at_midnight():
    """Evening users spend more, so the day's own difference is biased unless it is cut at noon."""

    def z_of_the_day(seed):
        drawn = draw(seed, {0: (19, 1), 0.5: (1, 1)}, users_a_day=100_000, days=1)
        is_evening = drawn.time > 12 * HOUR
        drawn = replace(drawn, revenue=drawn.revenue * (1 + 0.3 * is_evening))
        contrast = analysed(drawn).primary.bands[1].contrast
        return [
            each.estimate[0] / each.variance[0] ** 0.5 for each in (contrast, contrast.observed)
        ]

    cut, whole_day = np.array([z_of_the_day(seed) for seed in range(25)]).T
    assert abs(cut.mean()) < 3 / 25**0.5
    assert whole_day.min() > 5


@pytest.mark.parametrize(("unit", "looks", "length"), [("day", 28, DAY), ("hour", 672, HOUR)])
def test_steady_shares_seldom_switch_and_hardly_ever_raise_a_doubt(unit, looks, length):
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        time, arm = rng.integers(looks * length, size=5000), rng.integers(2, size=5000)
        arrivals = Entries.of(time, arm, arms=2, grain=unit).placed(Timeline(unit, 0, looks))
        cuts = ramps.cuts_between_strata(arrivals)
        found.append(ramps.evidence_by_look(arrivals, cuts, [0, 1], looks)[-1])
    assert is_within(np.mean(np.array(found) > ramps.SEEN), 300, 0.07)
    assert is_within(np.mean(np.array(found) > ramps.CERTAIN), 300, 0.003)


def test_a_schedule_that_is_kept_passes_and_one_that_is_not_fails():
    kept = [analysed(draw(seed, RAMP), **RAMP_PLAN).assignment.mismatch for seed in range(100)]
    late = {0: (19, 1), 7: (4, 1), 10: (1, 1)}
    broken = [analysed(draw(seed, late), **RAMP_PLAN).assignment.mismatch for seed in range(20)]
    assert is_within(np.mean([each is not None for each in kept]), 100, 0.001)
    assert all(broken)
