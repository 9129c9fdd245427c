"""A harm never wins by rising unless the user said so."""

import pytest

import abcore
from tests.support.logs import ROOT, shop_log, written
from tests.support.results import analysis_of

LOG = shop_log(lift=1.5)[["user_id", "variant", "timestamp", "revenue"]]


def verdict(name, **plan):
    return abcore.analyze(LOG.rename(columns={"revenue": name}), value=name, **plan).verdict


def outcome(name, **plan):
    return verdict(name, **plan).outcome


@pytest.mark.parametrize(
    "name",
    [
        "churned",
        "refund_amount",
        "n_errors",
        "latency_ms",
        "PageLoadTime",
        "is_cancelled_7d",
        "net_churn",
        "time_to_load",
        "churners",
        "pageloadtime",
        "payment_declined",
    ],
)
def test_a_harm_that_rises_loses(name):
    assert outcome(name) == "keep_control"
    assert outcome(name, lower_is_better=False) == "ship"


@pytest.mark.parametrize(
    "name",
    [
        *("revenue", "orders", "total_orders", "purchases", "clicks", "is_converted", "signups"),
        *("not_churned", "crash_free", "days_to_churn", "revenue_net_of_refunds"),
    ],
)
def test_a_gain_that_rises_wins_without_a_doubt(name):
    assert (outcome(name), verdict(name).doubts) == ("ship", [])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("opted_out", "returns", "tickets", "stroke", "terror", "x1", "orders_returned"),
        *("churn_model_accuracy", "failed_to_pay", "errors_after_update", "seconds_to_purchase"),
        *("non_fatal_errors", "not_found_errors", "no_show_cancellations", "false_errors"),
    ],
)
def test_a_rise_in_any_other_name_never_ships_calmly(name):
    found = verdict(name)
    assert found.outcome == "keep_control" or found.doubts == ["unknown_direction"]
    assert (outcome(name, lower_is_better=True), verdict(name, lower_is_better=True).doubts) == (
        "keep_control",
        [],
    )
    said = verdict(name, lower_is_better=False)
    assert (said.outcome, said.arm, said.doubts) == ("ship", "B", [])


def test_a_guardrail_of_unknown_direction_is_a_doubt_that_an_answer_settles():
    log = LOG.assign(x1=LOG.revenue)
    guardrail = {"name": "x1", "role": "guardrail", "value": "x1", "margin": "5%"}
    (doubt,) = analysis_of(log, value="revenue", metrics=[guardrail]).doubts.values()
    assert len(doubt.answers) == 2
    verdicts = [
        abcore.analyze(log, value="revenue", **({"metrics": [guardrail]} | changes)).verdict
        for changes in doubt.answers.values()
    ]
    assert {each.outcome for each in verdicts} == {"ship", "keep_control"}
    assert [each.doubts for each in verdicts] == [[], []]


def test_an_event_and_a_guardrail_are_judged_by_their_names_too():
    log = LOG.assign(event=(LOG.revenue > 60).map({True: "crash", False: "open"}))
    assert abcore.analyze(log, event="event=crash").verdict.outcome == "keep_control"
    guardrail = {"name": "Crashes", "role": "guardrail", "event": "event=crash", "margin": 0.01}
    result = abcore.analyze(log, value="revenue", metrics=[guardrail])
    assert result.to_dict()["metrics"][0]["comparisons"][0]["status"] == "broken"


def test_a_saved_experiment_gets_a_doubt_and_is_not_turned_around(cli, shown, home):
    cli("save", "Shop", written(LOG.assign(refunds=LOG.revenue), home / "log.csv"))
    assert cli("update", "Shop", "--value", "refunds")[0] == 0
    assert shown()["verdict"]["outcome"] == "ship"
    assert "unknown_direction" in shown()["verdict"]["doubts"]
    assert cli("update", "Shop", "--higher-is-better")[0] == 0
    assert "unknown_direction" not in shown()["verdict"]["doubts"]


def test_a_guess_is_saved_with_the_plan(cli, shown, home):
    path = written(LOG.rename(columns={"revenue": "errors"}), home / "log.csv")
    assert "--lower-is-better" in cli("save", "Shop", path)[2]
    assert shown()["plan"]["lower_is_better"] is True
    assert shown()["verdict"]["doubts"] == []


def test_the_harm_may_be_named_by_an_events_column_or_by_a_filter():
    log = LOG.assign(churned=(LOG.revenue > 60).map({True: "yes", False: "no"}), metric="latency")
    assert abcore.analyze(log, event="churned=yes").verdict.outcome == "keep_control"
    assert "lower_is_better" not in abcore.analyze(log, event="churned=no").to_dict()["plan"]
    long = log.rename(columns={"revenue": "value"})
    assert abcore.analyze(long, where="metric=latency").verdict.outcome == "keep_control"


def test_a_count_of_rows_keeps_the_direction_of_its_table_once_saved(cli, shown):
    assert cli("save", "Shop", "--plan", ROOT / "abcore/example/simulated_shop.toml")[0] == 0
    assert "unknown_direction" not in shown()["codes"]
