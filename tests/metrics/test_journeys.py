"""Funnels, windows, delays and triggers, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import abcore
from abcore.config.plan import Plan
from tests.support.logs import journeys
from tests.support.results import analysis_of, codes, facts, looks_of, message, refused

LOG = journeys()
FUNNEL = "event=cart,address,pay"
_DAY = pd.Timedelta(days=1)


def after(start, length):
    if isinstance(length, str):
        return start + pd.Timedelta(length.replace("d", "D"))
    return start.normalize() + length * _DAY


def by_definition(rows, until, plan):
    """One user's value with the rows before `until`; None for a user who does not count."""
    rows = [(time, event) for time, event in rows if time < until]
    entries = [time for time, event in rows if not plan["trigger"] or event == "cart"]
    if not entries:
        return None
    start = after(entries[0], plan["delay"]) if plan["delay"] else entries[0]
    end = after(start, plan["window"]) if plan["window"] else until
    if plan["complete_windows"] and end > until:
        return None
    rows = [(time, event) for time, event in rows if start <= time < end]
    if not plan["funnel"]:
        return sum(event == "pay" for _, event in rows)
    for step in ("cart", "address", "pay"):
        times = [time for time, event in rows if event == step and time >= start]
        if not times:
            return 0
        start = times[0]
    return 1


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(
        {
            "funnel": st.sampled_from([None, FUNNEL]),
            "trigger": st.sampled_from([None, "event=cart"]),
            "delay": st.sampled_from([None, 1, "5h", "2d"]),
            "window": st.sampled_from([None, 1, 3, "30h", "2d"]),
            "complete_windows": st.booleans(),
        }
    )
)
def test_every_look_matches_the_definition(plan):
    plan["complete_windows"] &= bool(plan["window"])
    counted = {} if plan["funnel"] else {"event": "event=pay", "metric": "total"}
    users = [
        (arm, list(zip(own.timestamp, own.event, strict=True)))
        for (arm, _), own in LOG.groupby(["variant", "user_id"])
    ]
    for row in looks_of(abcore.analyze(LOG, stratify="none", **plan, **counted))[1::3]:
        until = pd.Timestamp(row["period"]) + _DAY
        values = [by_definition(rows, until, plan) for arm, rows in users if arm == "B"]
        values = [each for each in values if each is not None]
        assert row["n_arm"] == len(values)
        assert row["mean_arm"] == (pytest.approx(np.mean(values)) if values else None)


def test_a_funnel_lists_each_step_over_all_users_and_who_went_on():
    found = abcore.analyze(LOG, funnel={"event": ["cart", "address", "pay"]}, stratify="none")
    found = found.to_dict()
    assert [step["step"] for step in found["funnel"]] == ["cart", "address", "pay"]
    cart, address, pay = (step["comparisons"][0] for step in found["funnel"])
    assert pay["looks"] == found["comparisons"][0]["looks"]
    shorter = abcore.analyze(
        LOG, funnel="event=cart,address", stratify="none", method="spending", alpha=0.025
    )
    assert address["looks"] == [pytest.approx(row) for row in looks_of(shorter)]
    reached = [step["looks"][-1]["mean_arm"] for step in (cart, address)]
    assert address["continued_arm"] == pytest.approx(reached[1] / reached[0])


def test_a_step_may_hold_a_comma_and_survives_in_a_plan():
    log = LOG.replace({"event": {"pay": 'pay, "now"'}})
    result = abcore.analyze(log, funnel={"event": ["cart", 'pay, "now"']})
    again = abcore.analyze(log, plan=result.to_dict()["plan"])
    assert looks_of(again) == looks_of(abcore.analyze(LOG, funnel="EVENT=Cart, pay"))


def test_the_kind_comes_and_goes_with_a_funnel_or_a_quantile():
    plan = Plan.parse({"value": "revenue", "metric": "total"})
    assert plan.changed(funnel=FUNNEL).to_dict() == {"funnel": FUNNEL}
    assert plan.changed(quantile=0.5).to_dict() == {"value": ["revenue"], "quantile": 0.5}
    saved = Plan.parse({"funnel": FUNNEL, "metric": "funnel", "window": "1d", "by": "device"})
    assert saved.changed(value="x", window="none", by=["none"]).to_dict() == {"value": ["x"]}
    saved = Plan.parse({"value": "x", "metric": "quantile", "quantile": 0.5, "quantile_of": "rows"})
    assert saved.changed(quantile="none").to_dict() == {"value": ["x"]}
    assert saved.changed(metric="mean").to_dict() == {"value": ["x"], "metric": "mean"}


def test_retention_is_any_row_in_a_window_that_has_ended():
    stretch = {"delay": 3, "window": 2}
    result = abcore.analyze(LOG, metric="retention", **stretch)
    spelt_out = {"value": "none", "metric": "conversion", "complete_windows": True}
    assert looks_of(result) == looks_of(abcore.analyze(LOG, **spelt_out, **stretch))
    assert "retention in days 4 to 5" in result.to_dict()["reading"]
    assert not codes(result) & {"slow_start", "buyers_only"}


@pytest.mark.parametrize("plan", [{"metric": "retention", "window": 7}, {"event": "event=pay"}])
def test_a_delay_longer_than_the_data_closes_every_look_and_says_why(plan):
    result = abcore.analyze(LOG, delay="30d", **plan)
    assert all(row["closed_reason"] for row in looks_of(result))
    assert "--delay" in message(result, "no_window_ended")


def test_an_arm_that_changes_who_is_triggered_puts_the_verdict_in_doubt():
    log = journeys(users=3000)
    log = log[~((log.variant == "B") & (log.event == "cart") & (log.index % 3 > 0))]
    plan = {"event": "event=pay", "trigger": "event=cart"}
    assert "sample_ratio" in abcore.analyze(log, **plan).verdict.doubts
    assert "sample_ratio" in abcore.analyze(log, stratify="entry", **plan).verdict.doubts
    guardrail = plan | {"name": "Paid", "role": "guardrail", "margin": "5%"}
    result = abcore.analyze(log, event="event=pay", metrics=[guardrail])
    assert result.verdict.doubts == ["uneven_trigger"]
    assert not abcore.analyze(journeys(users=3000), stratify="entry", **plan).verdict.doubts


def test_the_primary_metrics_trigger_holds_for_the_others_and_may_be_in_another_table():
    plan = {"event": "event=pay", "trigger": "event=cart"}
    alone = abcore.analyze(LOG, **plan)
    assigned = LOG.drop_duplicates("user_id")[["user_id", "variant", "timestamp"]]
    by_kind = dict(list(LOG.drop(columns="variant").groupby(LOG.event == "pay")))
    tables = {"exposures": assigned, "pages": by_kind[False], "orders": by_kind[True]}
    other = {"name": "Orders", "table": "orders", "event": "event=pay"}
    found = abcore.analyze(tables, table="orders", trigger_table="pages", metrics=[other], **plan)
    assert looks_of(found) == [pytest.approx(row) for row in looks_of(alone)]
    assert found.to_dict()["metrics"][0]["comparisons"][0]["looks"] == looks_of(found)


def test_assigned_users_without_any_row_are_counted_in_a_note():
    assigned = LOG.drop_duplicates("user_id")[["user_id", "variant", "timestamp"]]
    events = LOG[LOG.event == "pay"].drop(columns="variant")
    result = abcore.analyze(events, assignments=assigned, event="event=pay")
    idle = len(assigned) - events.user_id.nunique()
    assert facts(result, "without_rows")["users"] == idle


def test_rows_without_a_time_of_day_count_from_the_day_of_entry():
    assigned = LOG.drop_duplicates("user_id")[["user_id", "variant", "timestamp"]]
    events = LOG.drop(columns="variant").assign(timestamp=LOG.timestamp.dt.date)
    plan = {"assignments": assigned, "event": "event=pay"}
    assert looks_of(abcore.analyze(events, window="2d", **plan)) == looks_of(
        abcore.analyze(events, window=2, **plan)
    )
    with refused("exact_length"):
        abcore.analyze(events, window="24h", **plan)
    by_date = plan | {"assignments": assigned.assign(timestamp=assigned.timestamp.dt.date)}
    with refused("exact_length"):
        abcore.analyze(LOG, window="24h", **by_date)
    assert "whole_days" in codes(abcore.analyze(LOG, window="1d", **by_date))
    with refused("exact_length"):
        abcore.analyze(LOG, window="36h", **plan | {"assignments": assigned.iloc[:, :2]})


@pytest.mark.parametrize(
    ("plan", "code"),
    [
        ({"funnel": "event=cart,adress,pay"}, "no_such_label"),
        ({"funnel": "event=cart"}, "bad_setting"),
        ({"funnel": "event=cart,Cart"}, "bad_setting"),
        ({"funnel": "step=cart,pay"}, "no_such_column"),
        ({"funnel": FUNNEL, "event": "event=pay"}, "funnel_counts_steps"),
        ({"funnel": FUNNEL, "metric": "total"}, "of_another_kind"),
        ({"metric": "funnel", "event": "event=pay"}, "funnel_needs_steps"),
        ({"metric": "retention", "window": 7}, "retention_needs_window"),
        ({"event": "event=pay", "trigger": "event=basket"}, "no_such_label"),
        ({"event": "event=pay", "window": "3 weeks"}, "bad_setting"),
        ({"event": "event=pay", "delay": 1, "metric": "per-period"}, "not_per_period"),
        ({"event": "event=pay", "delay": 1, "time": "none"}, "needs_time"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(plan, code):
    with refused(code):
        abcore.analyze(LOG, **plan)


def test_the_check_replays_a_triggered_funnel_and_refuses_a_quantile_by_name():
    found = abcore.check(journeys(users=1500), funnel=FUNNEL, trigger="event=view", runs=100)
    assert found.to_dict()["within_alpha"]
    with refused("check_of_kind", kind="quantile"):
        abcore.check(LOG, value="load_ms", quantile=0.5)


def test_the_pace_of_a_metric_that_waits_is_counted_from_its_first_users():
    log = journeys(users=4000, days=10)
    primary = analysis_of(log, metric="retention", delay=2, window=3, stratify="none").primary
    pace = primary.evaluator.pace(primary.bands[1], 10)
    assert (pace.start, pace.power) == (4, pytest.approx(1, abs=0.15))


def test_an_export_that_stops_early_in_a_day_counts_only_windows_that_ended_by_then():
    log = LOG[LOG.timestamp <= "2026-03-08 03:00"]
    last = looks_of(abcore.analyze(log, metric="retention", delay="1d", window="1d"))[-1]
    entered = log.groupby("user_id").timestamp.min()
    assert last["n_arm"] + last["n_control"] == (entered <= log.timestamp.max() - 2 * _DAY).sum()


def test_a_funnel_without_times_says_that_it_has_no_order():
    assert "no_order" in codes(abcore.analyze(LOG, funnel=FUNNEL, time="none"))


def test_a_plan_for_retention_allows_for_the_users_who_do_not_count_yet():
    log, stretch = journeys(users=3000, days=12), {"delay": "2d", "window": "3d"}
    asked = {"data": log, "plan": {"metric": "retention", **stretch}, "effect": "8%"}
    waiting, at_once = (
        abcore.plan(**asked, wait=wait).to_dict()["methods"][0] for wait in (None, 0)
    )
    assert 5 <= waiting["days"] - at_once["days"] <= 6
    too_short = abcore.plan(**asked, horizon=4).to_dict()["methods"][0]
    assert (too_short["power"], too_short["users"], too_short["days"]) == (0, None, waiting["days"])
