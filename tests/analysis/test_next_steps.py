"""What a log says of the next user, and of the next experiment."""

import pytest

from abcore import bounds
from abcore.analysis.paper import next_allocation
from abcore.config.plan import Plan
from abcore.experiments import launching
from tests.support.logs import simulated_log
from tests.support.results import analysis_of


def test_a_log_prefills_the_plan_with_its_own_world():
    log = simulated_log(
        population="growing",
        users=1000,
        periods=10,
        means={"A": 5, "B": 5},
        sigma_user=2,
        sigma_noise=3,
    )
    found = launching.past_log(Plan.parse({"metric": "per-period"}), log)[1].averages
    assert found["population"] == "growing"
    assert [
        found[name] for name in ("users", "baseline", "sigma_user", "sigma_noise")
    ] == pytest.approx([1000, 5, 2, 3], rel=0.05)


def test_the_next_user_goes_to_the_arm_with_the_best_index():
    log = simulated_log(
        population="iid", users=500, periods=4, means={"A": 0, "B": 0.3}, split={"A": 1, "B": 9}
    )
    analysis = analysis_of(log, sigma_user=0, sigma_noise=1)
    greedy, curious = next_allocation(analysis, 1), next_allocation(analysis, 8)
    assert greedy.policy == "UCB"
    assert greedy.arm == 1
    assert curious.arm == 0
    assert greedy.radii == pytest.approx(
        bounds.theorem12_radius([200, 1800], sigma=1, delta=bounds.calibrate("theorem12", 0.05))
    )
    assert next_allocation(analysis_of(log, lower_is_better=True), 1).arm == 0
    staying = simulated_log(
        population="growing", users=100, periods=5, means={"A": 0, "B": 1}, sigma_user=1
    )
    assert next_allocation(analysis_of(staying, metric="per-period"), 2).policy == "UCB-MM"
