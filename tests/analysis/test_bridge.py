"""The steps from a spreadsheet's pivot to abcore's figure, each against pandas."""

import json

import numpy as np
import pandas as pd
import pytest

import abcore
from tests.support.faults import DAY, MINUTE, shop
from tests.support.logs import written


def steps_of(cli, *given):
    status, out, errors = cli("analyze", *given, "--bridge", "--json")
    assert status == 0, errors
    result = json.loads(out)
    return {
        each["step"]: (each["mean_control"], each["mean_arm"]) for each in result["bridge"]
    }, result


def per_user(rows, users):
    return tuple(rows.groupby("variant").revenue.sum() / users.groupby("variant").user_id.nunique())


def test_every_step_equals_pandas_and_the_last_is_the_result(cli, home):
    own = shop(lift=0.3)
    past = own.orders[own.some(own.orders, 0.6)]
    past = past.assign(
        timestamp=past.timestamp - 15 * DAY, revenue=past.revenue + 1, order_id="p" + past.order_id
    )
    orders = pd.concat([own.orders, past, own.orders[:40]], ignore_index=True)
    given = [
        written(orders, home / "orders.csv"),
        "--assignments",
        written(own.assignments, home / "users.csv"),
    ]
    given += [
        "--filter",
        "category != 'food'",
        "--drop-duplicates",
        "--window",
        "3d",
        "--cap",
        "80",
    ]
    steps, result = steps_of(cli, *given)

    rows = orders.merge(own.assignments)
    wanted = {"pivot": per_user(rows, rows), "no_rows": per_user(rows, own.users)}
    rows = rows[rows.timestamp >= rows.exposed_at]
    wanted["before_exposure"] = per_user(rows, own.users)
    rows = rows[rows.category != "food"]
    wanted["filters"] = per_user(rows, own.users)
    rows = rows.drop_duplicates()
    wanted["duplicates"] = per_user(rows, own.users)
    rows = rows[rows.timestamp < rows.exposed_at + 3 * DAY]
    wanted["window"] = per_user(rows, own.users)
    by_day = rows.groupby(["user_id", "variant", rows.timestamp.dt.date]).revenue.sum()
    wanted["cap"] = per_user(by_day.clip(upper=80).reset_index(), own.users)
    last = result["comparisons"][0]["looks"][-1]
    wanted["adjustment"] = last["mean_control"], last["mean_arm"]

    assert list(steps) == list(wanted)
    assert np.array(list(steps.values())) == pytest.approx(np.array(list(wanted.values())))
    assert result["bridge"][-1]["lift"] == pytest.approx(last["lift"])
    assert "Without the rows before exposure" in cli("analyze", *given, "--bridge")[1]


def test_a_pivot_counts_a_user_in_each_arm_that_a_row_names(cli, home):
    own = shop()
    log = own.log[["user_id", "variant", "timestamp", "revenue"]]
    strays = log[log.variant == "control"].drop_duplicates("user_id", keep="last")[:30]
    both = pd.concat(
        [log, strays.assign(variant="treatment", timestamp=strays.timestamp + MINUTE, revenue=5.0)]
    )
    steps, _ = steps_of(cli, written(both, home / "log.csv"))
    assert steps["pivot"] == pytest.approx(per_user(both, both))
    in_first = both.drop(columns="variant").merge(own.assignments)
    assert steps["two_arms"] == pytest.approx(per_user(in_first, in_first))


@pytest.mark.parametrize(
    "kind",
    [
        ["--metric", "conversion"],
        ["--metric", "mean"],
        ["--metric", "retention", "--delay", "1", "--window", "2"],
        ["--quantile", "0.9"],
        ["--at-least", "50"],
        ["--value", "revenue", "--denominator", "revenue=*"],
        ["--cohort", "5", "--by", "country"],
    ],
)
def test_the_steps_of_any_kind_end_at_its_figure(cli, home, kind):
    own = shop()
    given = [
        written(own.sales, home / "orders.csv"),
        "--assignments",
        written(own.users, home / "users.csv"),
    ]
    steps, result = steps_of(cli, *given, *kind)
    last = result["comparisons"][0]["looks"][-1]
    assert next(iter(steps)) == "pivot"
    assert "other_rules" not in steps
    assert list(steps.values())[-1] == pytest.approx((last["mean_control"], last["mean_arm"]))


def test_summaries_have_no_steps(cli, home):
    path = home / "sums.csv"
    path.write_text("variant,users,conversions\ncontrol,1000,100\ntreatment,1000,120\n")
    assert cli.refusal("analyze", path, "--bridge").said.code == "bridge_of_summaries"


def test_the_bridge_is_in_the_report_and_in_python(cli, home):
    own = shop()
    result = abcore.analyze(own.sales, assignments=own.assignments, bridge=True)
    last = result.to_dict()["bridge"][-1]
    assert last["lift"] == pytest.approx(result.to_dict()["comparisons"][0]["looks"][-1]["lift"])
    assert last["title"] in result.to_html() and last["title"] in repr(result)

    given = [written(own.log, home / "log.csv"), "--report", home / "report.html"]
    assert cli("analyze", *given, "--bridge")[0] == 0
    assert "A plain pivot of the file" in (home / "report.html").read_text()
