"""Expressions give what pandas gives, however their columns are spelt."""

import operator
import random

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.config.plan import Plan
from abcore.ingest.columns.conditions import cells_of
from abcore.ingest.columns.expressions import NUMBER, TRUTH, compiled
from abcore.ingest.syntax import parse
from tests.support.logs import shop_log, written
from tests.support.results import codes, facts, left_out, refused
from tests.support.tables import observed, table_of, totals

LOG = shop_log(users=400).drop(columns="history")
LOG["refund"] = (LOG.revenue / 2).round(2).where(LOG.index % 5 == 0)


def cells(rows=200):
    rng = np.random.default_rng(0)
    columns = {
        "x": pd.array(rng.integers(-8, 40, rows) / 4, "Float64"),
        "y": pd.array(rng.integers(-2, 5, rows), "Float64"),
        "shade": pd.array(rng.choice(["red", "green", "grey", "blue"], rows), "string"),
        "seen at": pd.Timestamp("2026-03-02") + pd.to_timedelta(rng.integers(96, size=rows), "h"),
    }
    frame = pd.DataFrame(columns)
    return frame.mask(rng.random(frame.shape) < 0.15).assign(row=range(rows))


CELLS = cells()
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = ORDER | {"=": operator.eq, "!=": operator.ne}


def a_number(rng, depth):
    """Draw an expression, as SQL and as pandas works it out with missing values."""
    if not depth or rng.random() < 0.15:
        constant = rng.choice([-2, 0, 0.5, 3])
        leaves = [(name, CELLS[name]) for name in "xy"]
        return rng.choice([*leaves, (f"({constant})", pd.Series(constant, CELLS.index, "Float64"))])
    (a, left), (b, right) = a_number(rng, depth - 1), a_number(rng, depth - 1)
    (test, holds), sign = a_condition(rng, depth - 1), rng.choice(list(ARITHMETIC))
    both = pd.concat([left, right], axis=1)
    read = [each for text, each in ((a, left), (b, right)) if parse(text, "value").columns]
    if len(read) == 1:  # A constant does not stand in for a blank.
        both = both.mask(read[0].isna())
    return rng.choice(
        [
            (f"({a} {sign} {b})", ARITHMETIC[sign](left, right)),
            (f"({a} / nullif({b}, 0))", left / right.mask((right == 0).fillna(False))),
            (f"coalesce({a}, {b})", left.fillna(right)),
            (f"greatest({a}, {b})", both.max(axis=1)),
            (f"least({a}, {b})", both.min(axis=1)),
            (f"abs(- {a})", left.abs()),
            (f"floor({a})", np.floor(left)),
            (f"CASE WHEN {test} THEN {a} ELSE {b} END", left.where(holds.fillna(False), right)),
            (f"CASE WHEN {test} THEN {a} END", left.where(holds.fillna(False))),
            (f"(({test}) * 2)", holds.astype("Float64") * 2),
        ]
    )


def a_condition(rng, depth):
    sign, order = rng.choice(list(COMPARISONS)), rng.choice(list(ORDER))
    shade, time = CELLS.shade, CELLS["seen at"]

    def unless_blank(flags, column):
        return flags.fillna(False).astype(bool).astype("boolean").mask(column.isna())

    if not depth or rng.random() < 0.2:
        moment = f"2026-03-0{rng.randint(2, 5)} 12:00"
        return rng.choice(
            [
                ("shade = 'RED'", unless_blank(shade == "red", shade)),
                ("shade NOT IN ('red', 'blue')", unless_blank(~shade.isin(["red", "blue"]), shade)),
                ("shade LIKE 'gre%'", unless_blank(shade.str.startswith("gre"), shade)),
                ("shade NOT ILIKE '%E_'", unless_blank(~shade.str.contains("e.$"), shade)),
                ("shade IS NULL", shade.isna().astype("boolean")),
                (
                    f""" "seen at" {order} '{moment}'""",
                    unless_blank(ORDER[order](time, moment), time),
                ),
                ('hour("seen at") < 9', unless_blank(time.dt.hour < 9, time)),
                ("y IN (0, 3)", unless_blank(CELLS.y.isin([0, 3]), CELLS.y)),
            ]
        )
    (a, left), (b, right) = a_number(rng, depth - 1), a_number(rng, depth - 1)
    (p, first), (q, second) = a_condition(rng, depth - 1), a_condition(rng, depth - 1)
    return rng.choice(
        [
            (f"({a} {sign} {b})", COMPARISONS[sign](left, right)),
            (f"({a} BETWEEN 0 AND {b})", (left >= 0) & (left <= right)),
            (f"({a} IS NOT NULL)", left.notna().astype("boolean")),
            (f"({p} AND {q})", first & second),
            (f"({p} OR {q})", first | second),
            (f"(NOT {p})", ~first),
        ]
    )


def as_typed(home):
    return CELLS


def as_plain_text(home):
    return written(CELLS, home / "plain.csv")


def as_a_german_spreadsheet(home):
    path = home / "german.csv"
    money = CELLS.x.map(lambda each: f"{each:.2f} €".replace(".", ","), na_action="ignore")
    spelt = CELLS.assign(x=money, shade=" " + CELLS.shade + " ")
    spelt.to_csv(
        path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False, na_rep="NULL"
    )
    return path


@pytest.mark.parametrize("saved", [as_typed, as_plain_text, as_a_german_spreadsheet])
def test_random_expressions_equal_pandas(saved, home):
    table, rng = table_of(saved(home)), random.Random(saved.__name__)
    (part,) = table.parts
    for number in range(80):
        draw, kind = [(a_number, NUMBER), (a_condition, TRUTH)][number % 2]
        text, expected = draw(rng, rng.randint(1, 3))
        sql, fault = compiled(parse(text, "value"), cells_of(table, part, Plan()), kind)
        values, faults = zip(
            *part.query(f"SELECT {sql}, {fault or 'NULL'} {part.sound_rows}"), strict=True
        )
        wanted = expected.astype("Float64").to_numpy(float, na_value=np.nan)
        np.testing.assert_allclose(np.array(values, float), wanted, rtol=1e-12, err_msg=text)
        assert set(faults) == {None}, text


def test_a_value_and_a_denominator_may_be_expressions():
    net = LOG.revenue - LOG.refund.fillna(0)
    result = abcore.analyze(LOG, value="revenue - coalesce(refund, 0)")
    assert observed(result) == pytest.approx(totals(LOG, net))
    assert "unknown_direction" not in codes(result)
    ratio = abcore.analyze(LOG, value="least(revenue, 50)", denominator="orders > 0")
    by_arm = LOG.assign(top=LOG.revenue.clip(upper=50), bottom=LOG.orders > 0).groupby("variant")
    assert observed(ratio) == pytest.approx((by_arm.top.sum() / by_arm.bottom.sum()).tolist())


@pytest.mark.parametrize(
    "value", ["-revenue", "100 - revenue", "revenue * -1", "revenue * refund", "revenue < 5"]
)
def test_an_expression_that_may_fall_as_its_column_rises_has_no_direction(value):
    assert "unknown_direction" in abcore.analyze(LOG, value=value).verdict.doubts


@pytest.mark.parametrize(
    "name", ["revenue - refund", "revenue/user", "a=b", "Revenue (USD)", "x, y"]
)
def test_a_column_whose_name_holds_an_operator_is_that_column(name):
    log = LOG.assign(**{name: LOG.orders})
    assert observed(abcore.analyze(log, value=name)) == pytest.approx(totals(LOG, LOG.orders))


@pytest.mark.parametrize(
    ("option", "text", "found", "wanted"),
    [
        ("filter", "country > 5", "text", "a number"),
        ("filter", "revenue > 'high'", "text", "a number"),
        ("filter", "revenue = 'high'", "text", "a number"),
        ("where", "timestamp > 5", "a time", "a number"),
        ("where", "timestamp > 'Monday'", "text", "a time"),
        ("value", "revenue + country", "text", "a number"),
        ("value", "lower(country)", "text", "a number"),
        ("trigger", "revenue + 1", "a number", "a condition"),
        ("exclude_users", "country", "text", "a condition"),
    ],
)
def test_kinds_that_do_not_go_together_are_refused_at_their_option(option, text, found, wanted):
    with refused("bad_expression", found=found, wanted=wanted, written=text) as caught:
        abcore.analyze(LOG, **{"value": "revenue", option: text})
    assert caught.value.option == option


def test_an_unknown_name_gets_the_nearest_column():
    for option in ("value", "filter", "where", "trigger", "exclude_users", "denominator"):
        with refused("no_such_column", column="refnd", close="refund") as caught:
            abcore.analyze(LOG, **{"value": "revenue", option: "refnd > 0"})
        assert caught.value.option == option


def test_division_by_zero_is_refused_with_a_remedy_that_works():
    with refused("bad_expression", written="revenue / 0"):
        abcore.analyze(LOG, value="revenue / 0")
    with refused("bad_expression", rows=int((LOG.orders == 0).sum())) as caught:
        abcore.analyze(LOG, value="revenue", filter="revenue / orders > 20", skip_bad_rows=True)
    assert caught.value.option == "filter"
    expected = totals(LOG, LOG.revenue / LOG.orders.where(LOG.orders > 0))
    for told in (
        {"value": "revenue / nullif(orders, 0)"},
        {"value": "revenue / orders", "filter": "orders > 0"},
        {"value": "CASE WHEN orders > 0 THEN revenue / orders END"},
    ):
        assert observed(abcore.analyze(LOG, metric="total", **told)) == pytest.approx(expected)


def test_a_cell_that_is_no_number_is_never_taken_for_a_blank():
    log = LOG.astype({"refund": object})
    log.loc[log.index % 10 == 0, "refund"] = "pending"
    with refused("bad_rows", column="refund"):
        abcore.analyze(log, value="revenue - coalesce(refund, 0)")
    spared = abcore.analyze(log, value="CASE WHEN refund != 'pending' THEN refund END")
    assert left_out(spared) == {}


def test_long_ids_are_compared_digit_by_digit():
    ids = 1234567890123456000 + LOG.user_id.str[1:].astype(int)
    result = abcore.analyze(
        LOG.assign(user_id=ids), exclude_users="user_id IN (1234567890123456007)"
    )
    assert facts(result, "excluded_users")["users"] == 1


def test_a_region_called_na_is_a_label_and_a_blank_is_not():
    log = LOG.assign(country=LOG.country.map({"US": "NA", "DE": "EU", "FR": ""}))
    result = abcore.analyze(log, value="revenue", filter="country != 'EU'")
    assert observed(result) == pytest.approx(totals(LOG, LOG.revenue[LOG.country == "US"]))
    filled = abcore.analyze(log, value="revenue", filter="country IS NOT NULL")
    assert observed(filled) == pytest.approx(totals(LOG, LOG.revenue[LOG.country != "FR"]))
    from_r = LOG.assign(coupon=LOG.country.map({"US": "NA", "DE": "spring10", "FR": "welcome"}))
    without = abcore.analyze(from_r, value="revenue", filter="coupon IS NULL")
    assert observed(without) == observed(result)


def test_a_cap_fills_no_blank_and_a_sum_that_loses_rows_to_one_is_a_doubt():
    assert observed(abcore.analyze(LOG, value="least(refund, 9)")) == pytest.approx(
        totals(LOG, LOG.refund.clip(upper=9))
    )
    assert facts(abcore.analyze(LOG, value="revenue - refund"), "blank_term")["blank"] == "refund"
    assert "blank_term" in abcore.analyze(LOG, value="revenue - refund").verdict.doubts
    for told in (
        {"value": "revenue - refund", "filter": "refund IS NOT NULL"},
        {"value": "revenue - orders"},
    ):
        assert "blank_term" not in codes(abcore.analyze(LOG, **told))


def test_slips_that_are_valid_sql_are_not_taken_at_their_word():
    with refused("bad_expression", place=8):
        abcore.analyze(LOG, value="revenue--refund")
    assert (
        facts(abcore.analyze(LOG, where="country!=US,DE"), "unseen_label")["labels"] == "'US', 'DE'"
    )
    result = abcore.analyze(LOG, value="revenue", filter="timestamp != '2026-03-05'")
    assert observed(result) == pytest.approx(totals(LOG, LOG.revenue[LOG.timestamp.dt.day != 5]))


def test_a_date_is_on_the_plans_clock():
    log = LOG.assign(timestamp=LOG.timestamp.dt.tz_localize("UTC"))
    result = abcore.analyze(
        log, value="revenue", filter="timestamp >= '2026-03-08'", timezone="Asia/Tokyo"
    )
    assert observed(result) == pytest.approx(
        totals(LOG, LOG.revenue[LOG.timestamp >= "2026-03-07 15:00"])
    )
