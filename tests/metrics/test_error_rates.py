"""False winners and power for each kind of metric, on a log split at random."""

import pytest

import abcore
from tests.support.logs import shop_log
from tests.support.results import is_within

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "plan",
    [
        {},
        {"metric": "conversion"},
        {"metric": "mean"},
        {"denominator": "orders"},
        {"covariate": "history"},
        {"covariate": "history", "split": "A=9,B=1"},
        {"denominator": "orders", "covariate": "history", "split": "A=9,B=1"},
        {"cap": "95%"},
        {"window": 3, "metric": "per-period"},
        {"window": 3, "complete_windows": True},
        {"split": "A=1,B=1,C=1,D=1"},
    ],
    ids=str,
)
def test_every_kind_of_plan_holds_on_a_log_split_at_random(plan):
    log = shop_log(users=1500).drop(columns=["variant"])
    checked = abcore.check(
        log, value="revenue", horizon=14, runs=1500, lift="90%", **plan
    ).to_dict()
    found = checked["false_winners"]
    assert is_within(found["plan"]["rate"], 1500), found["plan"]["rate"]
    assert checked["power"]["rate"] > 0.8
    assert not is_within(found["z_test"]["rate"], 1500)
