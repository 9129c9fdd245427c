"""The expected lift, and what it is worth."""

import numpy as np
import pytest

import abcore
from abcore.simulation.outcomes import endings_of
from abcore.stats.forecasts import fitted_lift, planned_effect, share_kept
from tests.support.logs import shop_log
from tests.support.simulated import daily_summaries, judged_runs

BY_DAY = {"counts": "by-period", "horizon": 28}
LOG = shop_log(lift=0.5, days=15)


def first_comparison(result):
    return result.to_dict()["comparisons"][0]


def test_winners_overstate_the_truth_and_their_expected_lift_does_not():
    truth = 0.08
    scored = judged_runs(truth, runs=3000)
    endings, band, evaluator = endings_of(scored), scored.bands[1], scored.evaluator
    kept = {
        look: share_kept(
            planned_effect(
                band,
                evaluator.method,
                evaluator.settings,
                look=look,
                pace=evaluator.pace(band, look),
            )
        )
        for look in range(1, 29)
    }
    won = np.flatnonzero(endings.winner == 1)
    aggregates = band.estimate[won, endings.time[won] - 1]
    expected = aggregates * [kept[look] for look in endings.time[won]]
    assert 0.77 < len(won) / 3000 < 0.83
    assert aggregates.mean() > 1.25 * truth
    assert expected.mean() == pytest.approx(truth, rel=0.15)


def test_the_estimate_is_shrunk_by_the_effect_that_the_planner_finds():
    planned = abcore.plan(users=400, effect=0.1, sigma_noise=1, horizon=28).to_dict()
    tau, error = planned["methods"][0]["detectable_effect"], 0.1 / 7**0.5
    found = first_comparison(abcore.analyze(daily_summaries([0.2] * 7), **BY_DAY))
    assert found["expected_difference"] == pytest.approx(
        0.2 * tau**2 / (tau**2 + error**2), rel=0.005
    )
    assert found["expected_lift"] == pytest.approx(found["expected_difference"] / 10)


def test_a_typical_lift_shrinks_by_its_own_size_and_never_decides():
    data = daily_summaries([0.2] * 4)
    usual, sceptical = (abcore.analyze(data, typical_lift=t, **BY_DAY) for t in (None, "0.5%"))
    assert first_comparison(sceptical)["expected_lift"] == pytest.approx(0.02 / 2, rel=0.01)
    assert sceptical.verdict == usual.verdict


def test_the_typical_lift_is_recovered_from_noisy_results():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.01, 0.04, 2000)
    lifts = rng.normal(0, 0.02, 2000) + rng.normal(0, errors)
    assert fitted_lift(lifts, errors) == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize(
    ("plan", "served"),
    [
        ({"value": "revenue"}, 600),
        ({"value": "orders", "metric": "conversion"}, 600),
        (
            {"value": "revenue", "metric": "per-period"},
            (17 - LOG.groupby("user_id").timestamp.min().dt.day).sum(),
        ),
    ],
)
def test_a_month_is_twice_these_fifteen_days(plan, served):
    result = abcore.analyze(LOG, **plan).to_dict()
    comparison, worth = result["comparisons"][0], result["worth"]
    assert (worth["arm"], worth["per"]) == ("B", "month")
    assert worth["expected"] == pytest.approx(2 * served * comparison["expected_difference"])
    assert worth["worst"] == pytest.approx(2 * served * comparison["looks"][-1]["low"])
    assert worth["best"] == pytest.approx(2 * served * comparison["looks"][-1]["high"])


def test_the_best_case_of_a_cost_is_its_lowest():
    worth = abcore.analyze(LOG, value="revenue", lower_is_better=True).to_dict()["worth"]
    assert worth["best"] < worth["worst"]


def test_no_month_is_made_up():
    assert (
        abcore.analyze(LOG, value="revenue", time="none").to_dict()["worth"]["per"] == "experiment"
    )
    assert abcore.analyze(LOG, value="revenue", denominator="orders").to_dict()["worth"] is None
    assert abcore.analyze(LOG, value="revenue", split="A=9,B=1").to_dict()["worth"] is None


def test_an_overwhelming_result_is_not_shrunk_out_of_its_band():
    result = abcore.analyze(daily_summaries([2.0] * 5), **BY_DAY).to_dict()
    comparison, worth = result["comparisons"][0], result["worth"]
    assert comparison["expected_lift"] == comparison["looks"][-1]["lift_low"]
    assert worth["worst"] <= worth["expected"] <= worth["best"]
