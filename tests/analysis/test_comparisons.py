"""Arm against arm, several breakdowns, and whether segments differ."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.stats.bands import by_cochrans_q
from abcore.stats.method import Settings
from tests.support.logs import shop_log
from tests.support.paired import DAYS, Crowd
from tests.support.results import is_within, looks_of, refused


def test_pairs_are_the_other_arms_in_order_with_alpha_shared_between_them():
    log = shop_log(users=3000, days=6, arms="ABCD")
    pairs = abcore.analyze(log, value="revenue").to_dict()["pairs"]
    assert [each["control"] + each["arm"] for each in pairs] == ["BC", "BD", "CD"]
    alone = abcore.analyze(log[log.variant > "B"], value="revenue", control="C", alpha=0.05 / 3)
    assert pairs[2]["looks"] == [pytest.approx(row) for row in looks_of(alone)]
    assert abcore.analyze(log[log.variant < "C"], value="revenue").to_dict()["pairs"] == []


def arms_at(**means):
    rng = np.random.default_rng(0)
    arms = [
        pd.DataFrame({"variant": arm, "score": rng.normal(mean, 1, 2000)})
        for arm, mean in means.items()
    ]
    return pd.concat(arms)


def test_the_verdict_says_which_other_arms_the_winner_beats():
    verdict = abcore.analyze(arms_at(A=1, B=1.5, C=2, D=1.98), value="score").verdict
    other = ({"C", "D"} - {verdict.arm}).pop()
    assert verdict.reason.endswith(f"It also beats B. It is not shown to beat {other}.")
    falling = abcore.analyze(arms_at(A=3, B=1, C=2), value="score", lower_is_better=True).verdict
    assert falling.reason.endswith("It also beats C.")


def test_a_pair_is_compared_within_entry_periods_once_its_own_ratio_changes():
    rng = np.random.default_rng(0)
    day = rng.integers(8, size=30_000)
    is_c = rng.random(len(day)) < np.where(day < 4, 0.1, 0.9)
    arm = np.where(rng.random(len(day)) < 0.5, "A", np.where(is_c, "C", "B"))
    log = pd.DataFrame({"user_id": range(len(day)), "day": day + 1, "variant": arm})
    log["score"] = day + rng.normal(size=len(day))
    last = abcore.analyze(log, value="score", time="day").to_dict()["pairs"][0]["looks"][-1]
    assert last["observed_arm"] - last["observed_control"] > 2
    assert last["low"] < 0 < last["high"]


def test_every_metric_has_every_breakdown_and_many_numbers_are_cut_at_their_quartiles():
    log = shop_log(users=2000, days=5)
    log["history"] = log.history.astype(object).mask(log.user_id == "u7", "unknown")
    plan = {"value": "revenue", "metrics": [{"name": "Orders", "value": "orders"}]}
    found = abcore.analyze(log, by=["country", "history"], **plan).to_dict()
    assert found["comparisons"] == abcore.analyze(log, **plan).to_dict()["comparisons"]
    users = log[log.user_id != "u7"].astype({"history": float}).groupby("user_id")
    users = users.agg(arm=("variant", "first"), history=("history", "first"), n=("orders", "sum"))
    low, middle, high = np.quantile(users.history, [0.25, 0.5, 0.75], method="inverted_cdf")
    rows = found["metrics"][0]["segments"]
    assert [row["by"] for row in rows] == ["country"] * 3 + ["history"] * 5
    names = [f"up to {low}", f"over {low}, up to {middle}", f"over {middle}, up to {high}"]
    assert [row["segment"] for row in rows[3:]] == [*names, f"over {high}", "(not set)"]
    top = users[(users.history > high) & (users.arm == "B")]
    assert (rows[6]["n_arm"], rows[6]["observed_arm"]) == (len(top), pytest.approx(top.n.mean()))


@pytest.mark.parametrize("kind", [{}, {"quantile": 0.5}])
def test_segments_that_differ_are_told_from_those_that_are_merely_all_better(kind):
    log = arms_at(A=10, B=10.5).assign(country=np.tile(["DE", "FR"], 2000))
    log["plan"] = np.tile(["free", "free", "paid", "paid"], 1000)
    log["score"] += (log.variant == "B") & (log.plan == "paid")
    result = abcore.analyze(log, value="score", by="country,plan", **kind)
    assert all(row["low"] > 0 for row in result.to_dict()["segments"])
    assert [each["differs"] for each in result.to_dict()["heterogeneity"]] == [False, True]
    assert "The effect of B is not shown to differ by country." in str(result)
    assert "The effect of B differs by plan." in str(result)


def test_an_equal_lift_on_unlike_levels_differs_in_size_alone():
    log = arms_at(A=10, B=11).assign(plan=np.tile(["free", "paid"], 2000))
    log["score"] *= np.where(log.plan == "paid", 3, 1)
    (found,) = abcore.analyze(log, value="score", by="plan").to_dict()["heterogeneity"]
    assert (found["differs"], found["lift_differs"]) == (True, False)


def share_that_differ(runs, draw, effects):
    """Each run has a segment for each effect, with its own level."""
    crowd = Crowd.of(runs * len(effects), 400, lambda rng, users: 1 + rng.poisson(1, users))
    segment = crowd.of_user(crowd.arm) // 2 % len(effects)
    values = draw(crowd.rng, 1 + segment) + crowd.is_treated * np.array(effects)[segment]
    settings = Settings(error=0.05, horizon=DAYS)
    found = crowd.bands({"value": values}, value="x", metric="mean", method="mixture")
    bands = list(found)
    return np.mean(
        [
            by_cochrans_q(bands[at : at + len(effects)], settings).any()
            for at in range(0, len(bands), len(effects))
        ]
    )


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, level: rng.normal(level, level),
        lambda rng, level: (
            level * rng.lognormal(0, 1.2, len(level)) * (rng.random(len(level)) < 0.2)
        ),
    ],
)
def test_an_equal_effect_is_rarely_said_to_differ_and_an_unequal_one_is(draw):
    assert is_within(share_that_differ(400, draw, [1, 1, 1, 1]), 400)
    assert share_that_differ(30, draw, [0, 0, 2, 2]) >= 0.8


def test_too_many_breakdowns_or_labels_are_refused():
    log = shop_log(users=200, days=2)
    with refused("too_many_named", limit=5):
        abcore.analyze(
            log.assign(**dict.fromkeys("abcdef", "x")), value="revenue", by=list("abcdef")
        )
    with refused("too_many_segments", column="town", count=40):
        abcore.analyze(
            log.assign(town=[f"t{n % 40}" for n in log.index]), value="revenue", covariate="town"
        )
