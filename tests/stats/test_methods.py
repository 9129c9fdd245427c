"""Each method's band against known answers, and the properties that any band must have."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import abcore
from abcore import bounds
from tests.support.logs import SHOP, one_row_each, shop_log
from tests.support.results import codes, looks_of, refused


# From a brute-force reading of the definitions, written apart from this code.
@pytest.mark.parametrize(
    ("plan", "look", "low", "high"),
    [
        ({"metric": "total", "horizon": 14}, 2, -306.4651727514218, 380.75914077467763),
        ({"metric": "total", "horizon": 14}, 12, 117.57972236730726, 316.7853109002102),
        ({"metric": "per-period"}, 12, 18.091093693078584, 115.88388341998595),
        ({"metric": "mean"}, 6, -5.0910770174551985, 113.79903233282286),
        ({"metric": "conversion"}, 12, 0.06476938839763016, 0.20228944979422644),
        ({"method": "mixture"}, 12, 94.21881486273315, 340.1462184047843),
        ({"method": "iid"}, 12, 51.788114803613496, 382.57691846390395),
        (
            {"method": "growing", "metric": "per-period", "sigma_user": 100, "sigma_noise": 200},
            12,
            -25.02510951606378,
            159.0000866291283,
        ),
    ],
)
def test_known_bands(plan, look, low, high):
    row = looks_of(abcore.analyze(SHOP, **{"method": "spending"} | plan))[look - 1]
    assert (row["low"], row["high"]) == pytest.approx((low, high), abs=1e-5 * (high - low))


# From gbstats 0.8.0.
@pytest.mark.parametrize(
    ("count", "means", "variances", "band"),
    [
        (10_000, [0.1, 0.115], [0.1 * 0.9, 0.115 * 0.885], (0.0013057034, 0.0286942966)),
        (1000, [10, 10.5], [25_000 / 999, 26_750 / 999], (-0.2109724081, 1.2109724081)),
    ],
)
def test_the_mixture_is_growthbooks(count, means, variances, band):
    frame = pd.DataFrame({"arm": ["A", "B"], "count": count, "mean": means, "variance": variances})
    (row,) = looks_of(abcore.analyze(frame, method="mixture"))
    assert (row["low"], row["high"]) == pytest.approx(band, abs=1e-9)


def test_a_single_look_with_equal_arms_is_welchs_t_test():
    control, arm = np.random.default_rng(0).normal([[5], [5.4]], [[1], [2]], (2, 60))
    result = abcore.analyze(one_row_each(control, arm))
    (row,) = looks_of(result)
    assert (row["low"], row["high"]) == pytest.approx(
        tuple(stats.ttest_ind(arm, control, equal_var=False).confidence_interval())
    )
    assert "single_look" in codes(result)


@pytest.mark.parametrize(
    "method", ["spending", "mixture", "iid", "growing", "static", "static-fixed"]
)
def test_bands_mirror_rescale_and_nest(method):
    log, plan = (
        shop_log(fixed=True, lift=0.3),
        {"value": "revenue", "metric": "per-period", "method": method, "horizon": 14},
    )
    base = abcore.analyze(log, **plan).to_frame().dropna(subset="low")
    swapped, scaled, stricter = (
        abcore.analyze(data, **plan, **more).to_frame().dropna(subset="low")
        for data, more in (
            (log, {"control": "B"}),
            (log.assign(revenue=log.revenue * 1000), {}),
            (log, {"alpha": 0.01}),
        )
    )
    assert len(base) >= (1 if method == "static-fixed" else 13)
    assert swapped.high.to_numpy() == pytest.approx(-base.low.to_numpy())
    assert scaled.low.to_numpy() == pytest.approx(1000 * base.low.to_numpy())
    assert (stricter.low < base.low).all()
    assert (stricter.high > base.high).all()
    assert ((base.lift_low > 0) == (base.low > 0)).all()


def gaussian_panel(users=2000, periods=6):
    rng = np.random.default_rng(3)
    values = (
        2 * rng.normal(size=(users, 1))
        + 3 * rng.normal(size=(users, periods))
        + 50 * np.arange(periods)
    )
    user, period = np.indices(values.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "user_id": user,
            "variant": np.where(user % 2, "B", "A"),
            "period": period,
            "value": values.ravel(),
        }
    )


def half_widths(result):
    frame = result.to_frame()
    return (frame.high - frame.estimate).to_numpy()


def test_theorem20_with_given_and_estimated_sigmas():
    log, delta, t = gaussian_panel(), bounds.calibrate("theorem20", 0.05), np.arange(1, 7)
    expected = bounds.theorem20_radius(
        t, n_control=1000, n_arm=1000, sigma_user=2, sigma_noise=3, delta=delta
    )
    given = abcore.analyze(log, method="static", metric="per-period", sigma_user=2, sigma_noise=3)
    estimated = abcore.analyze(log, method="static", metric="per-period")
    assert half_widths(given) == pytest.approx(expected)
    assert half_widths(estimated)[1:] == pytest.approx(
        expected[1:], rel=0.05
    )  # the period means of 50 t are removed
    assert half_widths(abcore.analyze(log, method="static", metric="total")) == pytest.approx(
        half_widths(estimated) * t
    )
    assert half_widths(abcore.analyze(log, method="static", metric="mean")) == pytest.approx(
        half_widths(estimated)
    )
    assert [each.to_dict()["guarantee"] for each in (given, estimated)] == [
        "finite-sample",
        "approximate",
    ]

    spread, share = (
        log[log.period == 0].groupby("variant").value.var().mean(),
        np.linspace(0, 1, 2001),
    )
    sigmas = {"sigma_user": np.sqrt(spread * share), "sigma_noise": np.sqrt(spread * (1 - share))}
    widest = bounds.theorem20_radius(1, n_control=1000, n_arm=1000, **sigmas, delta=delta).max()
    assert half_widths(estimated)[0] == pytest.approx(widest)


def test_guarantees_are_claimed_only_where_they_are_proved():
    equal, unequal = (
        one_row_each(np.arange(50) % 2, np.arange(50) % 2),
        one_row_each(np.arange(50) % 2, np.arange(60) % 2),
    )
    kinds = [
        abcore.analyze(data, range=(0, 1), method=method).to_dict()["guarantee"]
        for data, method in ((equal, "iid"), (unequal, "iid"), (equal, "spending"))
    ]
    assert kinds == ["finite-sample", "approximate", "approximate"]
    assert "method_unproved" in codes(abcore.analyze(SHOP, method="mixture"))
    assert "sigma_too_small" in codes(
        abcore.analyze(gaussian_panel(), method="static", sigma_user=0.2, sigma_noise=0.3)
    )


def test_an_explicit_delta_shows_the_error_that_is_proved():
    result = abcore.analyze(
        gaussian_panel(), method="static", sigma_user=2, sigma_noise=3, delta=0.05
    )
    assert result.to_dict()["error"] == pytest.approx(0.244, abs=1e-3)
    assert "24.4% chance" in str(result)


@pytest.mark.parametrize(
    ("plan", "code"),
    [
        ({"method": "static", "metric": "per-period"}, "unfit_method"),
        (
            {"method": "static-fixed", "cohort": 3, "metric": "mean"},
            "unfit_method",
        ),
        ({"method": "growing"}, "unfit_method"),
        (
            {"method": "growing", "metric": "per-period", "sigma_user": 1},
            "one_sigma",
        ),
        ({"method": "iid", "range": "0,10"}, "outside_range"),
        ({"delta": 0.05}, "delta_unused"),
    ],
)
def test_a_method_is_refused_where_its_assumptions_fail(plan, code):
    with refused(code):
        abcore.analyze(SHOP, **plan)
