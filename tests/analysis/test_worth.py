"""The expected lift, and what it is worth."""

import numpy as np
import pytest
from scipy.stats import norm

import abcore
from abcore.analysis.worth import worth_of
from abcore.simulation.outcomes import endings_of
from abcore.stats.prior import Prior, fitted_lift
from tests.support.logs import shop_log
from tests.support.shops import Shop, runs_of
from tests.support.simulated import daily_summaries, judged_runs

BY_DAY = {"counts": "by-period", "horizon": 28}
LOG = shop_log(lift=0.8, days=15)


def first_comparison(result):
    return result.to_dict()["comparisons"][0]


def test_winners_overstate_the_truth_and_their_expected_lift_does_not():
    """True effects are drawn from the prior of a plan that finds 0.08."""
    prior, rng, totals = Prior.for_plan(0.08), np.random.default_rng(0), np.zeros(3)
    effects = rng.normal(0, rng.choice(prior.spreads[:3], 60, p=np.divide(prior.weights[:3], 0.97)))
    for seed, effect in enumerate(np.abs(effects)):
        scored = judged_runs(effect, runs=50, seed=seed)
        endings, band = endings_of(scored), scored.bands[1]
        for look in np.unique(endings.time[endings.winner == 1]):
            won = (endings.winner == 1) & (endings.time == look)
            estimate, error = band.estimate[won, look - 1], band.standard_error[won, look - 1]
            expected = scored.evaluator.prior(band, look).expected(estimate / error) * error
            totals += [effect * won.sum(), estimate.sum(), expected.sum()]
    truth, estimated, expected = totals
    assert estimated > 1.2 * truth
    assert expected == pytest.approx(truth, rel=0.1)


def posterior(estimate, error, planned):
    """Integrate the mixture of docs/methods.md on a grid. Gives the mean, and P(effect > 0)."""
    effect = np.linspace(-4, 4, 400_000)
    mixture = {1 / 6: 0.55, 1 / 2: 0.30, 2: 0.12, 8: 0.03}
    density = sum(weight * norm.pdf(effect, 0, planned * sd) for sd, weight in mixture.items())
    density *= norm.pdf(estimate, effect, error)
    return np.average(effect, weights=density), np.average(effect > 0, weights=density)


@pytest.mark.parametrize("gap", [0.05, 0.12, -0.2])
def test_one_prior_gives_the_expected_lift_and_the_chance_to_beat_control(gap):
    planned = abcore.plan(users=400, effect=0.1, sigma_noise=1, horizon=28).to_dict()
    mean, above = posterior(gap, 0.1 / 7**0.5, planned["methods"][0]["detectable_effect"])
    found = first_comparison(abcore.analyze(daily_summaries([gap] * 7), **BY_DAY))
    assert found["expected_difference"] == pytest.approx(mean, rel=0.01)
    assert found["expected_lift"] == pytest.approx(found["expected_difference"] / 10)
    assert found["chance_better"] == pytest.approx(above, abs=0.003)
    falling = abcore.analyze(daily_summaries([gap] * 7), lower_is_better=True, **BY_DAY)
    assert first_comparison(falling)["chance_better"] == pytest.approx(1 - above, abs=0.003)


def test_a_typical_lift_shrinks_by_its_own_size_and_never_decides():
    data = daily_summaries([0.2] * 4)
    usual, sceptical = (abcore.analyze(data, typical_lift=t, **BY_DAY) for t in (None, "0.5%"))
    mean, _ = posterior(0.2, 0.05, planned=3 * 0.005 * 10)
    assert first_comparison(sceptical)["expected_difference"] == pytest.approx(mean, rel=0.01)
    assert sceptical.verdict == usual.verdict


def test_the_typical_lift_is_recovered_from_noisy_results():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.005, 0.02, 5000)
    prior = Prior.with_typical(0.02)
    truths = rng.normal(0, rng.choice(prior.spreads, 5000, p=prior.weights))
    assert np.mean(np.abs(truths) < 0.02) == pytest.approx(2 / 3, abs=0.04)
    assert fitted_lift(truths + rng.normal(0, errors), errors) == pytest.approx(0.02, rel=0.1)


@pytest.mark.parametrize("metric", ["total", "conversion", "per-period"])
def test_returning_users_get_the_gain_over_the_test_and_no_month(metric):
    result = abcore.analyze(LOG, value="revenue", metric=metric, horizon=28).to_dict()
    comparison, worth = result["comparisons"][0], result["worth"]
    totals = LOG.groupby(["variant", "user_id"]).revenue.sum()
    control, arm = (totals > 0 if metric == "conversion" else totals).groupby("variant").sum()
    level = control + arm / (1 + comparison["looks"][-1]["lift"])
    assert (worth["arm"], worth["per"]) == ("B", "experiment")
    assert worth["expected"] == pytest.approx(comparison["expected_lift"] * level)
    assert worth["over_test"]["expected"] == worth["expected"]


def test_where_users_are_seen_once_a_month_is_twice_these_fifteen_days():
    log = Shop(users=200, who="once", lift=0.5).draw(np.random.default_rng(0), 15).log()
    worth = abcore.analyze(log, value="revenue").to_dict()["worth"]
    assert worth["per"] == "month"
    assert {name: worth[name] / 2 for name in worth["over_test"]} == pytest.approx(
        worth["over_test"]
    )


def test_an_ended_test_whose_band_includes_zero_is_worth_nothing_that_can_be_said():
    running, ended = (abcore.analyze(daily_summaries([0.01] * n), **BY_DAY) for n in (27, 28))
    assert running.to_dict()["worth"]
    assert ended.to_dict()["worth"] is None


RAMP = {"split": "A=95,B=5", "split_from": ["2026-03-09:A=4,B=1", "2026-03-16:A=1,B=1"]}
WORLDS = {
    "conversions of returning users": (
        Shop(users=20_000, who="pool", buying=0.1, lift=0.3, of_buying=True),
        7,
        {"metric": "conversion"},
    ),
    "totals of new users who stay": (Shop(users=600, lift=0.3), 7, {}),
    "a ramp": (Shop(users=400, lift=0.3, shares=(0.05,) * 7 + (0.2,) * 7 + (0.5,)), 21, RAMP),
    "users seen once": (Shop(users=1000, who="once", lift=0.3), 7, {}),
    "a steady pool": (Shop(users=4000, who="pool", lift=0.3), 14, {}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_the_range_that_is_quoted_holds_the_truth(name):
    """The truth is that of the test's own days, or of 30 days where a month is quoted."""
    shop, days, plan = WORLDS[name]
    held, ratios, quoted_per = [], [], set()
    for run in runs_of(shop, 30, 200):
        worth = worth_of(run.analysis(days, horizon=28, **plan), 1)
        if not worth:  # The effect seemed to fade. A figure that is withheld holds nothing.
            held.append(False)
            continue
        truth = run.gain(30 if worth.per == "month" else days, as_conversions="metric" in plan)
        held.append(worth.quoted.worst <= truth <= worth.quoted.best)
        ratios.append(worth.quoted.expected / truth)
        quoted_per.add(worth.per)
    print(name, np.mean(held), np.mean(ratios), quoted_per)
    assert np.mean(held) >= 0.9
    assert np.mean(ratios) == pytest.approx(1, abs=0.15)
    assert ("month" in quoted_per) == (name in ("users seen once", "a steady pool"))


def test_the_best_case_of_a_cost_is_its_lowest():
    worth = abcore.analyze(LOG, value="revenue", lower_is_better=True).to_dict()["worth"]
    assert worth["best"] < worth["worst"]


def test_no_month_is_made_up():
    assert (
        abcore.analyze(LOG, value="revenue", time="none").to_dict()["worth"]["per"] == "experiment"
    )
    assert abcore.analyze(LOG, value="revenue", denominator="orders").to_dict()["worth"] is None
    assert abcore.analyze(LOG, value="revenue", split="A=9,B=1").to_dict()["worth"] is None


def test_an_overwhelming_result_is_hardly_shrunk():
    result = abcore.analyze(daily_summaries([0.1 * 17 / 7**0.5] * 7), **BY_DAY).to_dict()
    comparison, worth = result["comparisons"][0], result["worth"]
    assert comparison["expected_lift"] > 0.98 * comparison["looks"][-1]["lift"]
    assert worth["worst"] <= worth["expected"] <= worth["best"]
