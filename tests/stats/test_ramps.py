"""What a user is told when shares change, and how a schedule is stated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abcore
from abcore.config.plan import Plan
from tests.support.designs import DROPPED_ARM, LATE_ARM, RAMP, RAMP_PLAN, STEADY, draw
from tests.support.logs import shop_log, written
from tests.support.results import (
    advice,
    analysis_of,
    assert_same_looks,
    codes,
    left_out,
    looks_of,
    message,
    refused,
)

LOG = draw(0, RAMP, users_a_day=400).frame()


def analyze(log=LOG, **plan):
    return abcore.analyze(log, value="revenue", **plan)


def is_within_entry_periods(result):
    return all(row["within_entry_periods"] for row in looks_of(result))


def test_an_unplanned_ramp_is_handled_and_doubted_with_its_dates_and_shares():
    result = analyze()
    assert is_within_entry_periods(result)
    assert result.verdict.doubts == ["split_changed"]
    assert advice(result) == ("continue", None, ["split_changed"])
    assert "from 6 March 2026" in message(result, "split_changed")
    assert "from 10 March 2026" in message(result, "split_changed")
    assert "sample_ratio" not in codes(result)


def test_the_schedule_that_was_found_settles_the_doubt():
    (doubt,) = analysis_of(LOG, value="revenue").doubts.values()
    (changes,) = doubt.answers.values()
    assert Plan.parse(changes) == Plan.parse(RAMP_PLAN)
    confirmed = analyze(**changes)
    assert confirmed.verdict.doubts == []
    assert advice(confirmed) == ("continue", None, [])
    assert_same_looks(confirmed, analyze())


@pytest.mark.parametrize(
    "schedule", [LATE_ARM, DROPPED_ARM, {0: (9, 1), 3.5: (1, 1), 3.75: (1, 9)}]
)
def test_any_schedule_that_was_found_passes_its_own_test(schedule):
    log = draw(1, schedule, users_a_day=2000, days=8).frame()
    found = analysis_of(log, value="revenue").assignment.found_plan()
    assert analyze(log, **found).verdict.doubts == []


def test_an_arm_that_was_planned_to_come_late_is_no_doubt():
    result = analyze(
        draw(0, LATE_ARM).frame(), split="A=1,B=1", split_from="2026-03-07:A=1,B=1,C=1"
    )
    assert [row["low"] is None for row in looks_of(result, 1)[4:6]] == [True, False]
    assert result.verdict.doubts == []


def test_a_change_too_small_to_be_seen_is_allowed_for_whether_or_not_it_was_stated():
    log = draw(0, {0: (11, 10), 6: (1, 1)}).frame()
    assert is_within_entry_periods(analyze(log))
    assert_same_looks(
        analyze(log), analyze(log, split="A=11,B=10", split_from="2026-03-08:A=1,B=1")
    )


@pytest.mark.parametrize("moment", ["2026-03-05", "2026-03-05T12:00", "2026-03-05T13:00+01:00"])
def test_a_date_covers_a_change_at_any_hour_of_it(moment):
    log = draw(0, {0: (9, 1), 3.5: (1, 1)}, users_a_day=5000, days=6).frame()
    assert analyze(log, split="A=9,B=1", split_from={moment: {"A": 1, "B": 1}}).verdict.doubts == []


def test_a_schedule_that_was_not_kept_blocks_the_verdict():
    result = analyze(split="A=19,B=1", split_from="2026-03-04:A=1,B=1")
    assert result.verdict.outcome == "check_data"
    assert "who entered from 5 March 2026 on" in message(result, "sample_ratio")


def test_users_in_an_arm_that_was_to_get_none_block_the_verdict():
    log = draw(0, {0: (1, 1, 1)}).frame()
    assert analyze(log, split_from="2026-03-08:A=1,B=1,C=0").verdict.outcome == "check_data"


@pytest.mark.parametrize("method", ["spending", "mixture", "iid"])
def test_other_methods_need_steady_shares(method):
    result = analyze(method=method)
    assert result.verdict.outcome == "check_data"
    assert "--method joint" in message(result, "split_changed")
    assert analyze(method=method, **RAMP_PLAN).verdict.outcome == "check_data"
    with refused("strata_need_joint"):
        analyze(method=method, stratify="entry")


def test_a_plain_difference_on_a_ramp_is_never_shown_calmly():
    result = analyze(stratify="none", **RAMP_PLAN)
    assert result.verdict.outcome == "keep_control"
    assert advice(result) == ("keep_control", None, ["split_changed"])


def test_cumulative_summaries_of_a_ramp_give_no_verdict():
    new = pd.DataFrame({"A": [900] * 4 + [500] * 4, "B": [100] * 4 + [500] * 4})
    totals = new.cumsum().rename_axis("period").reset_index()
    rows = totals.melt("period", var_name="arm", value_name="count").assign(mean=1.0, variance=1.0)
    result = abcore.analyze(rows, counts="cumulative")
    assert result.verdict.outcome == "check_data"
    assert "users' own rows" in message(result, "split_changed")


def test_a_summary_that_one_arm_missed_is_no_change_of_shares():
    rows = pd.DataFrame({"period": np.arange(8).repeat(2), "arm": ["A", "B"] * 8})
    rows = rows.assign(count=1000 * (rows.period + 1), mean=1.0, variance=1.0).drop(index=13)
    assert "split_changed" not in codes(abcore.analyze(rows, counts="cumulative"))


def test_arms_that_never_took_users_together_have_no_band():
    result = analyze(draw(0, {0: (1, 0), 6: (0, 1)}).frame())
    assert "never took new users in the same period" in result.verdict.reason
    assert looks_of(result)[-1]["low"] is None


def test_guardrails_segments_and_ages_are_compared_within_entry_periods_too():
    guardrail = {"name": "Orders", "role": "guardrail", "value": "orders", "margin": "20%"}
    plan = {"by": "country", "metrics": [guardrail], **RAMP_PLAN}
    found, plain = analyze(**plan).to_dict(), analyze(stratify="none", **plan).to_dict()
    for result, is_fair in ((found, True), (plain, False)):
        rows = [*result["segments"], result["metrics"][0]["comparisons"][0]["looks"][-1]]
        assert [row["high"] > 0 for row in rows] == [is_fair] * 3
    assert not any(row["sample_ratio_failed"] for row in found["segments"])
    assert found["by_age"][0]["estimate"] != pytest.approx(plain["by_age"][0]["estimate"])


def test_assignments_without_times_hide_a_ramp():
    events = LOG.drop(columns="variant")
    assigned = LOG.drop_duplicates("user_id")[["user_id", "variant", "timestamp"]]
    untimed = assigned.drop(columns="timestamp")
    overall = untimed.variant.value_counts().to_dict()
    result = analyze(events, assignments=untimed, split=overall)
    assert (
        result.verdict.doubts[0] == "hidden_ramp"
    )  # Late users also make the effect seem to fade.
    assert "--exposure-time" in message(result, "hidden_ramp")
    answered = analyze(events, assignments=untimed, split=overall, stratify="none")
    assert "hidden_ramp" not in answered.verdict.doubts
    assert_same_looks(analyze(events, assignments=assigned), analyze())


def test_users_whom_a_ramp_moves_stay_in_their_first_arm():
    drawn = draw(0, RAMP, users_a_day=400, moves=True)
    result = analyze(drawn.frame(), **RAMP_PLAN)
    assert_same_looks(result, analyze(**RAMP_PLAN))
    assert "dilutes the effect" in message(result, "multiple_arms")
    assert result.verdict.doubts == []
    dropped = analyze(drawn.frame(), two_arm_users="drop")
    assert "multiple_arms" in dropped.verdict.doubts
    assert left_out(dropped)["multiple_arms"] > 1000


def test_under_steady_shares_a_user_of_two_arms_stays_in_the_first_unless_asked():
    log = draw(0, STEADY).frame()
    stray = log.tail(1).assign(user_id=log.user_id[0], variant={"A": "B", "B": "A"}[log.variant[0]])
    result = analyze(pd.concat([log, stray]))
    assert_same_looks(result, analyze(pd.concat([log, stray.assign(variant=log.variant[0])])))
    assert result.verdict.doubts == []
    assert "multiple_arms" in left_out(analyze(pd.concat([log, stray]), two_arm_users="drop"))


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ("A=3,B=1", "bad_setting"),
        ("2026-03-07", "bad_setting"),
        ("2026-13-07:A=3,B=1", "bad_setting"),
        ("07/03/2026:A=3,B=1", "bad_setting"),
        ("2026-03-07:A=3,B=-1", "bad_setting"),
        ("2026-03-07:A=0,B=0", "bad_setting"),
        ("2026-03-07:A=3,a=1", "bad_setting"),
        ("2026-03-07:A=3,B", "bad_setting"),
        ("5:A=3,B=1", "bad_moment"),
        ("2026-03-09:A=3,B=1; 2026-03-07:A=1,B=1", "schedule_out_of_order"),
        (["2026-03-07:A=3,B=1"] * 2, "schedule_out_of_order"),
        ("2026-03-07:A=3,Bee=1", "no_such_arm"),
        ("2027-03-07:A=3,Bee=1", "no_such_arm"),
    ],
)
def test_a_bad_schedule_gets_a_clear_error(changes, code):
    with refused(code) as raised:
        analyze(LOG.head(3000), split_from=changes)
    assert raised.value.option == "split_from"


def test_a_change_that_lies_ahead_may_add_an_arm():
    result = analyze(draw(0, STEADY).frame(), split_from="2026-04-01:A=1,B=1,C=1")
    assert result.verdict.doubts == []


@given(
    st.dictionaries(
        st.dates().map(str) | st.integers(-5, 999),
        st.dictionaries(
            st.from_regex(r"[a-z0-9]([a-z0-9 ,:]{0,5}[a-z0-9])?", fullmatch=True),
            st.integers(1, 10**6) | st.sampled_from([0.5, 1e-3]),
            min_size=1,
            max_size=3,
        ),
        max_size=3,
    )
)
def test_a_schedule_is_read_back_as_it_was_written(changes):
    plan = Plan.parse({"split_from": changes})
    assert Plan.parse(plan.to_dict()) == plan
    assert len(plan.design.split_from) == len(changes)


def closed_audience():
    """All enter on the first day. On the fifth, B's share grows by a few of A's returning users."""
    log = shop_log(users=4000, days=8, fixed=True)
    is_moved = (log.user_id.str[1:].astype(int) % 25 == 0) & (log.timestamp >= "2026-03-06")
    return log.assign(variant=log.variant.mask(is_moved, "B"))


def test_a_stated_ramp_keeps_the_users_it_moved_though_no_counts_show_it():
    plan = {"value": "revenue", "split": "A=1,B=1", "split_from": "2026-03-06:A=48,B=52"}
    result = abcore.analyze(closed_audience(), **plan)
    assert left_out(result) == {}
    assert result.verdict.doubts == []


def test_dropping_a_few_users_who_all_moved_one_way_is_a_doubt():
    assert analyze(closed_audience()).verdict.doubts == []
    assert analyze(closed_audience(), two_arm_users="drop").verdict.doubts == ["multiple_arms"]


@pytest.mark.parametrize(("schedule", "is_hidden"), [(RAMP, True), (STEADY, False)])
def test_outcomes_without_time_hide_a_ramp(schedule, is_hidden):
    log = draw(0, schedule).frame()
    totals = log.groupby("user_id", as_index=False).revenue.sum()
    assigned = log.drop_duplicates("user_id")[["user_id", "variant", "timestamp"]]
    for result in (
        abcore.analyze(totals, assignments=assigned),
        abcore.analyze(log, value="revenue", time="none"),
    ):
        assert ("hidden_ramp" in result.verdict.doubts) == is_hidden
    with_time = abcore.analyze(
        totals.merge(assigned[["user_id", "timestamp"]]), assignments=assigned
    )
    assert is_within_entry_periods(with_time)
    assert "hidden_ramp" not in with_time.verdict.doubts


def test_a_saved_schedule_can_be_cleared(cli, shown, home):
    path = written(draw(0, STEADY).frame(), home / "log.csv")
    cli("save", "Shop", path, "--value", "revenue", "--split-from", "2026-03-06:A=1,B=3")
    assert cli("update", "Shop", "--split-from", "none")[0] == 0
    assert "split_from" not in shown()["plan"]
