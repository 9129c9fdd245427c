"""Ratios, caps and windows."""

import numpy as np
import pytest

import abcore
from tests.support.logs import SHOP, shop_log
from tests.support.results import assert_same_looks, looks_of, refused


@pytest.mark.parametrize(
    "plan",
    [
        *({"metric": metric} for metric in ("total", "per-period", "conversion", "mean")),
        *({"metric": "per-period", "method": method} for method in ("mixture", "iid", "growing")),
        {"denominator": "orders", "covariate": "history"},
        {"window": 3, "complete_windows": True, "cap": 40},
        {"cohort": 3, "method": "static"},
    ],
    ids=str,
)
def test_cutting_a_log_short_leaves_earlier_looks_unchanged(plan):
    log = shop_log()
    short = abcore.analyze(log[log.timestamp < "2026-03-10"], value="revenue", **plan)
    assert short.to_frame().low.notna().sum() >= 4
    assert_same_looks(short, abcore.analyze(log, value="revenue", **plan), len(short.to_frame()))


EQUAL_ARMS = SHOP.with_name("equal_arms.csv")


# From tea-tasting 1.14.0 on the same simulated file: the two values, and the 95% interval.
@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        (
            {"denominator": "orders"},
            (27.905102040816328, 29.478109452736323, -6.744446445831347, 9.890461269671338),
        ),
        (
            {"covariate": "history"},
            (65.41334154094076, 62.20515845905924, -25.82405076999174, 19.407684606228695),
        ),
        (
            {"denominator": "orders", "covariate": "history"},
            (26.491849855953568, 30.891361637599083, -2.8567531360490586, 11.655776699340088),
        ),
    ],
)
@pytest.mark.usefixtures("released_slopes")
def test_ratios_and_covariates_agree_with_tea_tasting(plan, expected):
    (row,) = looks_of(abcore.analyze(EQUAL_ARMS, value="revenue", **plan))
    assert (row["mean_control"], row["mean_arm"], row["low"], row["high"]) == pytest.approx(
        expected, rel=1e-9
    )


def test_a_ratio_over_a_constant_keeps_the_measured_correlation():
    log = shop_log()
    first = (~log.duplicated("user_id")).astype(int)
    assert_same_looks(
        abcore.analyze(log.assign(one=first), value="revenue", denominator="one"),
        abcore.analyze(log, value="revenue"),
    )


def test_a_denominator_may_count_events():
    log = shop_log().assign(kind=lambda rows: np.where(rows.orders > 0, "order", "visit"))
    counted = abcore.analyze(
        log.assign(bought=log.orders > 0), value="revenue", denominator="bought"
    )
    assert_same_looks(abcore.analyze(log, value="revenue", denominator="kind=order"), counted)


def test_a_percentile_cap_is_of_the_non_zero_values_of_both_arms():
    log = shop_log()
    cap = np.quantile(log.revenue[log.revenue > 0], 0.4, method="inverted_cdf")
    result = abcore.analyze(log, value="revenue", cap="40%")
    assert result.to_dict()["cap"] == cap > 0
    assert_same_looks(
        result, abcore.analyze(log.assign(revenue=log.revenue.clip(upper=cap)), value="revenue")
    )


def test_an_option_that_a_kind_would_ignore_is_refused():
    with refused("of_another_kind", kind="total"):
        abcore.analyze(shop_log(), value="revenue", metric="total", quantile_of="rows")
