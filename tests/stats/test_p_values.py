"""Standard errors, and p-values that always agree with the band."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

import abcore
from tests.support.logs import shop_log


def is_clear(comparison):
    last = comparison["looks"][-1]
    return last["low"] > 0 or last["high"] < 0


@pytest.mark.parametrize(
    "plan",
    [
        {},
        {"method": "spending"},
        {"method": "mixture"},
        {"quantile": 0.7},
        {"time": "none"},
        {"horizon": 5},
    ],
    ids=str,
)
def test_the_band_excludes_zero_at_any_larger_alpha_and_at_no_smaller_one(plan):
    log = shop_log(lift=0.6, days=9, arms="ABC", users=900)

    def last_arm(**more):
        return abcore.analyze(log, value="revenue", **plan, **more).to_dict()["comparisons"][-1]

    p_value = last_arm()["p_value"]
    assert 1e-8 < p_value < 0.9
    assert is_clear(last_arm(alpha=1.03 * p_value))
    assert not is_clear(last_arm(alpha=0.97 * p_value))


def test_every_comparison_agrees_with_its_own_band():
    found = []
    for seed in range(6):
        log = shop_log(seed, lift=0.4, days=9, arms="ABC", users=900)
        for each in abcore.analyze(log, value="revenue", horizon=9).to_dict()["comparisons"]:
            found.append(is_clear(each))
            assert (each["p_value"] < 0.05) == found[-1]
    assert 0 < sum(found) < len(found)


def test_one_look_at_equal_arms_gives_welchs_figures():
    rng = np.random.default_rng(0)
    control, arm = rng.normal(10, 2, 400), rng.normal(10.3, 3, 400)
    log = pd.DataFrame({"variant": np.repeat(["A", "B"], 400), "score": [*control, *arm]})
    (found,) = abcore.analyze(log, value="score").to_dict()["comparisons"]
    welch = ttest_ind(arm, control, equal_var=False)
    assert found["p_value"] == pytest.approx(welch.pvalue, rel=0.01)
    error = (arm.mean() - control.mean()) / welch.statistic
    assert found["looks"][-1]["standard_error"] == pytest.approx(error)
