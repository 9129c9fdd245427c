"""Segments that lie in the same clusters are compared with their real covariance."""

import numpy as np
import pandas as pd
import pytest

import abcore
from tests.support.logs import written
from tests.support.results import analysis_of, is_within


def schools(seed, lifts, *, count=60, days=7, spread=0.5):
    """Schools differ much, and each has pupils of every year."""
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(count), rng.integers(20, 80, count))
    year, is_treated = rng.integers(0, len(lifts), len(school)), school % 2 == 1
    level = rng.lognormal(0, spread, count)[school] * (1 + np.array(lifts)[year] * is_treated)
    return pd.DataFrame(
        {
            "user_id": np.arange(len(school)),
            "school": school,
            "year": np.array(list("abcd"))[year],
            "variant": np.where(is_treated, "treatment", "control"),
            "timestamp": pd.Timestamp("2026-03-02")
            + pd.to_timedelta(rng.integers(0, days, len(school)), "D"),
            "revenue": rng.gamma(4, 5 * level),
        }
    )


PLAN = {"cluster": "school", "by": "year", "horizon": 7}


def verdicts(log):
    (found,) = abcore.analyze(log, **PLAN).to_dict()["heterogeneity"]
    return found


def test_the_correlation_is_that_of_the_clusters_residuals():
    log = schools(0, [0.1, 0.6])
    found = analysis_of(log, **PLAN).primary.statistics.correlations["year"]
    control = log[log.variant == "control"]
    residual = control.revenue - control.groupby("year").revenue.transform("mean")
    by_school = residual.groupby([control.school, control.year]).sum().unstack(fill_value=0)
    assert found[0, :, :, -1] == pytest.approx(by_school.corr().to_numpy())


def test_unlike_lifts_are_shown_although_their_bands_overlap(cli, shown, home):
    log = schools(0, [0.1, 0.6])
    bands = [each[1] for each in analysis_of(log, **PLAN).primary.segment_bands.values()]
    assert bands[0].lift_band[1][-1] > bands[1].lift_band[0][-1]
    assert verdicts(log)["lift_differs"]
    flags = ["--cluster", "school", "--by", "year", "--horizon", "7"]
    assert cli("save", "Shop", written(log, home / "log.csv"), *flags)[0] == 0
    assert shown()["heterogeneity"] == [verdicts(log)]


@pytest.mark.slow
@pytest.mark.parametrize("lifts", [[0, 0], [0, 0, 0, 0], [0.3, 0.3, 0.3]])
def test_equal_lifts_are_called_unlike_within_alpha(lifts):
    found = [verdicts(schools(seed, lifts)) for seed in range(200)]
    for name in ("lift_differs", "differs")[: 1 if any(lifts) else 2]:
        rate = np.mean([bool(each[name]) for each in found])
        print(lifts, name, rate)
        assert is_within(rate, len(found))
