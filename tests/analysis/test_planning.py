"""Planning from a past log: the replay, its guardrails and goals, and the advice."""

import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest

import abcore
from tests.support.logs import shop_log, written
from tests.support.results import assert_refusal, refused
from tests.support.shops import SIGNALS, Shop, runs_of

REVENUE = {"value": "revenue"}
GUARDRAILS = [
    {
        "name": name,
        "value": name,
        "metric": "total",
        "role": "guardrail",
        "margin": "12%",
        "lower_is_better": False,
    }
    for name in SIGNALS
]
STAYERS, POOL = Shop(users=300), Shop(users=6000, who="pool")
WORLDS = {
    "new users who stay": (STAYERS, 28, 0.2, {}),
    "the same, past the log's end": (STAYERS, 10, 0.11, {}),
    "a fixed pool of customers": (POOL, 28, 0.12, {}),
    "that pool, past the log's end": (POOL, 14, 0.112, {}),
    "skewed revenue at 90/10": (
        Shop(users=3000, who="once", buying=0.1, skew=0.8, shares=(0.1,)),
        28,
        0.3,
        {"split": "A=9,B=1"},
    ),
    "three guardrails": (Shop(users=150), 28, 0.3, {"metrics": GUARDRAILS}),
    "no worse": (STAYERS, 28, 0.15, {"goal": "no-worse", "margin": "15%"}),
}


def past_log(shop, days):
    return shop.draw(np.random.default_rng(1), days).log().drop(columns="variant")


def planned(log, plan=REVENUE, **request):
    return abcore.plan(data=log, plan=plan, **request).to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("name", WORLDS)
def test_the_days_that_are_planned_give_about_the_power_that_was_asked_for(name):
    """A past log is a random sample too, so each of several is planned from, and its plan run."""
    shop, logged, lift, plan = WORLDS[name]
    rng, lengths, shipped = np.random.default_rng(0), [], []
    tested = replace(shop, lift=0 if "goal" in plan else lift)
    for _ in range(6):
        log = shop.draw(rng, logged).log().drop(columns="variant")
        days = planned(log, REVENUE | plan, effect=f"{100 * lift:g}%")["length"]
        runs = (tested.draw(rng, days).analysis(horizon=days, **plan) for _ in range(100))
        shipped += [each.decision.outcome == "ship" for each in runs]
        lengths.append(days)
    print(name, lengths, np.mean(shipped))
    assert 0.75 <= np.mean(shipped) <= 0.88
    assert np.median(lengths) > logged or "past" not in name


def test_no_length_will_do_for_a_pool_that_is_too_small(cli, home):
    log = past_log(POOL, 21)
    result = abcore.plan(data=log, plan=REVENUE, effect="6%")
    assert (result.to_dict()["too_small"], result.to_dict()["length"]) == (True, None)
    assert result._planned.replay.users_in(365) * log.user_id.nunique() / 21 == pytest.approx(
        6000, rel=0.1
    )
    flags = [
        written(log, home / "past.csv"),
        "--value",
        "revenue",
        "--effect",
        "6%",
        "--launch",
        "Shop",
    ]
    assert_refusal(cli.refusal("plan", *flags), "no_length_to_fix")


@pytest.mark.parametrize("days", [5, 9, 14, 28])
def test_steady_users_with_quiet_weekends_are_not_taken_to_run_out(days):
    log = past_log(Shop(users=1000, who="once"), days)
    log = log[(log.date.dt.day_of_week < 5) | (log.user_id % 3 == 0)]
    replay = abcore.plan(data=log, plan=REVENUE, effect="10%")._planned.replay
    assert replay.users_in(280) / 280 == pytest.approx(1, rel=0.05)


def test_where_users_are_seen_once_the_replay_is_the_typed_plan():
    log = past_log(Shop(users=500, who="once"), 15)
    typed = abcore.plan(
        users=500, baseline=log.revenue.mean(), sigma_noise=log.revenue.std(), effect="10%"
    )
    for data, request in [(log, {}), (log.drop(columns="date"), {"users": 500})]:
        found = planned(data, effect="10%", **request)["methods"][0]
        assert found["users"] == pytest.approx(typed.to_dict()["methods"][0]["users"], rel=0.01)
    assert planned(log, effect="10%", users=1000)["length"] == pytest.approx(
        typed.to_dict()["length"] / 2, abs=1
    )


def test_the_arms_of_a_past_experiment_change_nothing():
    log = shop_log(lift=0.5, users=2000)
    shuffled = log.assign(variant=np.where(log.user_id.str[-1] < "3", "A", "B"))
    one, other = (planned(each, effect="30%") for each in (log, shuffled))
    assert (one["length"], one["advice"]) == (other["length"], other["advice"])


def test_guardrails_cost_days_and_those_that_cannot_be_counted_are_named():
    log, slowest = (
        past_log(Shop(users=150), 21),
        GUARDRAILS[0] | {"name": "p95", "metric": None, "quantile": 0.95},
    )
    alone = planned(log, effect="30%")
    guarded = planned(log, REVENUE | {"metrics": [GUARDRAILS[0], slowest]}, effect="30%")
    assert guarded["length"] > alone["length"]
    assert guarded["guardrails"] == {"counted": ["clicks"], "uncounted": ["p95"]}
    typed = planned(None, {"metrics": GUARDRAILS[:1]}, baseline=0.1, users=100, effect="30%")
    assert typed["guardrails"] == {"counted": [], "uncounted": ["clicks"]}


def test_a_measurement_is_planned_until_its_band_is_as_narrow_as_asked():
    days = planned(past_log(STAYERS, 28), goal="measure", effect="10%")["length"]
    bands = [run.analysis(horizon=days).primary.bands[1] for run in runs_of(STAYERS, days, 20)]
    assert np.mean([band.half[-1] / band.contrast.mean[0, -1] for band in bands]) == pytest.approx(
        0.1, rel=0.1
    )


def test_under_no_worse_the_margin_is_the_effect():
    request = {"baseline": 0.1, "users": 5000, "goal": "no-worse"}
    assert planned(None, {"margin": "5%"}, **request) == planned(None, None, effect="5%", **request)
    with refused("effect_and_margin"):
        planned(None, {"margin": "5%"}, effect="2%", **request)


def telling_log():
    """A user's tier tells of the amounts. `refunded` does too, but is an outcome."""
    run = Shop(users=9000, who="pool", skew=0.8, buying=0.2).draw(np.random.default_rng(1), 28)
    log = run.log().drop(columns=[*SIGNALS, "variant"])
    total = log.groupby("user_id").revenue.transform("sum")
    tier = np.where(log.user_id % 4, "basic", "business")
    return log.assign(
        revenue=log.revenue * np.where(log.user_id % 4, 1, 6),
        tier=tier,
        refunded=total > 99,
        lifetime=total,
    )


def test_each_piece_of_advice_gives_the_days_that_it_says():
    log = telling_log()
    first = planned(log, effect="27%")
    ways = {each["way"]: each for each in first["advice"]}
    assert {way: each["changes_metric"] for way, each in ways.items()} == {
        "history": False,
        "attribute": False,
        "cap": True,
        "rate": True,
    }
    assert [each["settings"] for each in first["advice"] if each["way"] == "attribute"] == [
        {"covariate": ["tier"]}
    ]
    for advice in ways.values():
        assert (
            planned(log, REVENUE | advice["settings"], effect="27%")["length"]
            == advice["days"]
            < first["length"]
        )


@pytest.mark.slow
def test_the_days_that_history_is_said_to_need_are_enough():
    plan = REVENUE | {"covariate": "pre-experiment"}
    days = planned(past_log(POOL, 56), plan, effect="11%")["length"]
    runs = runs_of(replace(POOL, lift=0.11), days, 400, history=28)
    power = np.mean([run.analysis(horizon=days).decision.outcome == "ship" for run in runs])
    print(days, power)
    assert 0.75 <= power <= 0.88


def test_a_plan_file_gives_the_guardrails_and_goal_and_the_launch_keeps_them(cli, shown, home):
    plan = REVENUE | {"goal": "no-worse", "margin": "20%", "metrics": GUARDRAILS[:1]}
    (home / "plan.json").write_text(json.dumps(plan))
    past = written(past_log(STAYERS, 14), home / "past.csv")
    flags = [
        "--plan",
        home / "plan.json",
        "--launch",
        "Shop",
        "--out",
        home / "fixed.toml",
        "--json",
    ]
    status, out, errors = cli("plan", past, *flags)
    assert status == 0, errors
    assert tomllib.loads((home / "fixed.toml").read_text())["horizon"] == json.loads(out)["length"]
    cli(
        "update", "Shop", written(STAYERS.draw(np.random.default_rng(2), 3).log(), home / "new.csv")
    )
    found = shown()
    assert (found["plan"]["goal"], found["plan"]["metrics"][0]["name"]) == ("no-worse", "clicks")
    assert "plan_changed" not in found["codes"]
    other = abcore.analyze(home / "new.csv", plan=home / "fixed.toml", goal="better")
    assert "plan_changed" in other.verdict.doubts


def test_the_headline_is_of_the_length_that_a_launch_would_fix():
    def headline(**more):
        return str(abcore.plan(baseline=0.1, effect="5%", users=5000, **more)).splitlines()[0]

    assert headline() == "Plan for 27 days"
    assert headline(horizon=35) == "Plan for 35 days"
    assert headline(horizon=14) == "The 14 days planned will not do"


def test_advice_for_a_fixed_cohort_is_on_the_cohorts_own_users():
    log = shop_log(fixed=True, users=3000)
    advice = {each["way"]: each for each in planned(log, effect="14%")["advice"]}["attribute"]
    assert planned(log, REVENUE | advice["settings"], effect="14%")["length"] == advice["days"] > 1


def test_a_rate_cannot_be_planned_to_pass_all_users():
    log = past_log(Shop(users=100, who="once", buying=0.9), 7)
    with refused("rate_without_room"):
        planned(log, REVENUE | {"metric": "conversion"}, effect="20%")


def test_a_logs_figures_are_not_read_as_those_of_another_population():
    with refused("population_of_log", found="iid"):
        planned(past_log(POOL, 7), effect="15%", population="static")


@pytest.mark.parametrize("days", [3, 7, 14, 28])
def test_a_pool_is_seen_to_run_out_even_in_a_short_log(days):
    log = past_log(POOL, days)
    replay = abcore.plan(data=log, plan=REVENUE, effect="15%")._planned.replay
    assert replay.is_bending
    assert replay.users_in(28) * log.user_id.nunique() / days == pytest.approx(5300, rel=0.2)
