"""Filters, users who are left out, values that count once, currencies, and a flat join."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.ingest.cells import is_blank
from tests.support.company import company, scorecard
from tests.support.logs import journeys, shop_log, written
from tests.support.results import assert_same_looks, codes, facts, left_out, looks_of, refused
from tests.support.tables import observed, table_of, totals

LOG = shop_log(users=500).drop(columns="history")
TABLES = company(users=400)


def further(result, place=0):
    return result.to_dict()["metrics"][place]["comparisons"][0]["looks"][-1]


def test_a_filter_keeps_every_user_and_an_event_is_its_short_form():
    result = abcore.analyze(LOG, filter="revenue >= 30 AND country IN ('DE', 'fr')")
    counts = (LOG.revenue >= 30) & (LOG.country != "US")
    assert observed(result) == pytest.approx(totals(LOG, LOG.revenue[counts]))
    log = journeys().drop(columns="load_ms")
    assert_same_looks(
        abcore.analyze(log, value="none", filter="event = 'pay'"),
        abcore.analyze(log, event="event=pay"),
    )


def test_a_filter_holds_for_both_sides_of_a_ratio_and_for_a_funnel():
    log = journeys()
    phones = log[log.device == "phone"].groupby("variant").event.value_counts()
    for denominator in ("event=view", "event = 'view'"):
        told = {"event": "event=cart", "denominator": denominator, "filter": "device=phone"}
        assert observed(abcore.analyze(log, **told)) == pytest.approx(
            (phones[:, "cart"] / phones[:, "view"]).tolist()
        )
    slow = log.assign(event=log.event.mask(log.load_ms < 300, "other"))
    assert_same_looks(
        abcore.analyze(log, funnel="event=cart,pay", filter="load_ms >= 300"),
        abcore.analyze(slow, funnel="event=cart,pay"),
    )


def test_a_filter_for_a_harm_turns_the_direction_and_one_against_it_does_not():
    log = LOG.assign(status=np.where(LOG.index % 3, "paid", "refunded"))
    assert abcore.analyze(log, filter="status = 'refunded'").to_dict()["plan"]["lower_is_better"]
    against = abcore.analyze(log, filter="status != 'refunded'")
    assert "lower_is_better" not in against.to_dict()["plan"]
    assert "unknown_direction" not in codes(against)


@pytest.mark.parametrize(
    "where", ["country != 'US'", "country!=US", "country <> us", "NOT country = 'US'"]
)
def test_where_takes_any_condition(where):
    assert_same_looks(abcore.analyze(LOG, where=where), abcore.analyze(LOG[LOG.country != "US"]))


@pytest.mark.parametrize(
    "label", ["a > b", "'quoted'", "rock is dead", "/p?x=1", "revenue", "18-24"]
)
def test_a_label_that_looks_like_sql_is_still_that_label(label):
    log = LOG.assign(country=LOG.country.replace("DE", label))
    for where in (f"country={label}", f"country = {label}"):
        assert_same_looks(
            abcore.analyze(log, where=where), abcore.analyze(LOG[LOG.country == "DE"])
        )


def test_a_column_whose_name_ends_in_an_operator_keeps_its_meaning():
    log = LOG.rename(columns={"country": "orders>"}).replace({"DE": "1"})
    assert_same_looks(
        abcore.analyze(log, where="orders>=1"), abcore.analyze(LOG[LOG.country == "DE"])
    )


def test_each_side_of_an_and_holds_in_the_table_that_has_its_columns():
    whole = abcore.analyze(
        TABLES, plan=scorecard(where="experiment = 'checkout' AND country != 'US' AND amount > 20")
    )
    chosen = TABLES | {"orders": TABLES["orders"].query("amount > 20")}
    assert_same_looks(
        whole,
        abcore.analyze(
            chosen, plan=scorecard(where=["experiment=checkout", "country=DE", "country=FR"])
        ),
    )
    with refused("bad_expression", columns=("country", "amount")):
        abcore.analyze(TABLES, plan=scorecard(where="country = 'US' OR amount > 20"))
    with refused("no_such_column", column="country", other="'customers'"):
        abcore.analyze(TABLES, plan=scorecard(filter="country = 'US'"))


def test_a_filter_that_leaves_two_experiments_still_asks_which():
    with refused("which_experiment"):
        abcore.analyze(TABLES, plan=scorecard(where="experiment != 'pricing'"))


def test_a_trigger_takes_any_condition():
    log = LOG.assign(big=np.where(LOG.revenue > 40, "yes", "no"))
    assert_same_looks(
        abcore.analyze(log, trigger="revenue > 40"), abcore.analyze(log, trigger="big=yes")
    )


@pytest.mark.parametrize("option", ["filter", "where", "trigger"])
def test_a_condition_that_no_row_meets_is_refused(option):
    with refused("no_rows_match", written="revenue > 1e9") as caught:
        abcore.analyze(LOG, **{option: "revenue > 1e9"})
    assert caught.value.option == option
    with refused("no_such_label", label="USA", close="US"):
        abcore.analyze(LOG, **{option: "country = 'USA'"})


def test_a_further_metric_that_no_row_meets_yet_is_a_warning():
    result = abcore.analyze(LOG, metrics=[{"name": "Huge", "filter": "revenue > 1e9"}])
    assert facts(result, "nothing_yet")["name"] == "Huge"


def test_a_label_that_nearly_exists_is_pointed_out_and_one_that_may_yet_come_is_not():
    log = LOG.assign(status=np.where(LOG.index % 3, "paid", "cancelled"))
    assert (
        facts(abcore.analyze(log, filter="status != 'canceled'"), "unseen_label")["close"]
        == "cancelled"
    )
    assert "unseen_label" not in codes(
        abcore.analyze(log, filter="status NOT IN ('Cancelled', 'failed')")
    )


# Users who are left out.

BOTS = LOG.user_id.str.endswith("7")
FLAGGED = LOG.assign(is_bot=BOTS & ~LOG.duplicated("user_id", keep="last"))


@pytest.mark.parametrize(
    "condition", ["is_bot", "is_bot=true", "is_bot = 1", "is_bot=1", "is_bot IS TRUE"]
)
def test_one_matching_row_leaves_its_user_out_and_they_are_counted_by_arm(condition):
    result = abcore.analyze(FLAGGED, exclude_users=condition)
    assert_same_looks(result, abcore.analyze(LOG[~BOTS]))
    assert left_out(result) == {"excluded_user": BOTS.sum()}
    a, b = LOG[BOTS].groupby("variant").user_id.nunique()
    assert facts(result, "excluded_users")["counts"] == f"{a} in 'A', {b} in 'B'"
    assert not [note for note in result.notes if note.code == "excluded_users" and note.is_warning]


def test_a_row_that_is_itself_left_out_still_leaves_its_user_out():
    told = {"end": "2026-03-08", "where": "orders > 0", "all_users_listed": True}
    assert_same_looks(
        abcore.analyze(FLAGGED, exclude_users="is_bot", **told), abcore.analyze(LOG[~BOTS], **told)
    )


def test_leaving_out_by_what_the_arm_changes_is_a_warning():
    log = LOG.assign(saw_banner=(LOG.variant == "B") & LOG.user_id.str.contains("[123]$"))
    (note,) = (
        each
        for each in abcore.analyze(log, exclude_users="saw_banner").notes
        if each.code == "excluded_users"
    )
    assert note.is_warning
    assert facts(abcore.analyze(LOG, exclude_users="revenue < 0"), "excluded_users") == {
        "written": "revenue < 0"
    }


@pytest.mark.parametrize(
    "settings",
    [{}, {"quantile": 0.75}, {"metric": "per-period"}, {"metric": "time-to-event", "window": 3}],
)
def test_a_further_metric_leaves_users_out_of_itself_alone(settings):
    own = {"name": "People", "value": "revenue", **settings}
    result = abcore.analyze(FLAGGED, metrics=[own | {"exclude_users": "is_bot"}], stratify="none")
    assert observed(result) == pytest.approx(totals(LOG, LOG.revenue))
    assert further(result) == pytest.approx(
        further(abcore.analyze(LOG[~BOTS], metrics=[own], stratify="none"))
    )


def test_a_table_that_no_metric_measures_can_leave_users_out(home, cli):
    sessions = TABLES["sessions"].assign(
        agent=np.where(TABLES["sessions"].visitor_id % 9, "Safari", "Googlebot")
    )
    plan = scorecard(metrics=[], table="orders", value="amount")
    unrelated = {"refunds": pd.DataFrame({"reason": ["late", "broken"]})}
    result = abcore.analyze(
        TABLES | {"sessions": sessions} | unrelated, plan=plan, exclude_users="agent ILIKE '%bot%'"
    )
    bots = sessions.visitor_id[sessions.agent == "Googlebot"]
    people = TABLES | {"exposures": TABLES["exposures"][~TABLES["exposures"].user_id.isin(bots)]}
    assert observed(result) == pytest.approx(observed(abcore.analyze(people, plan=plan)))


def test_the_primary_metrics_exclusions_are_added_to_the_plans():
    primary = {"name": "R", "role": "primary", "value": "revenue", "exclude_users": "country=US"}
    result = abcore.analyze(FLAGGED, plan={"exclude_users": "is_bot", "metrics": [primary]})
    assert_same_looks(result, abcore.analyze(LOG[~BOTS & (LOG.country != "US")]))


# Values that count once for each key.

ORDERS = LOG.assign(order_id=("o" + (LOG.index % 200).astype(str)).where(LOG.index % 7 > 0))
ONCE = ORDERS.order_id.isna() | ~ORDERS.duplicated(["user_id", "order_id"])
LINES = pd.concat(
    [
        ORDERS,
        ORDERS.dropna().assign(
            timestamp=lambda log: log.timestamp + pd.Timedelta(hours=9), revenue=1.0
        ),
    ]
)


def test_a_value_counts_at_the_first_row_of_each_key_of_a_user():
    shuffled = LINES[LINES.timestamp <= LOG.timestamp.max()].sample(frac=1, random_state=0)
    expected = ORDERS.assign(revenue=ORDERS.revenue.where(ONCE))
    assert_same_looks(abcore.analyze(shuffled, once_per="order_id"), abcore.analyze(expected))
    ratio = abcore.analyze(shuffled, value="revenue", denominator="1", once_per="order_id")
    assert observed(ratio) == pytest.approx(expected.groupby("variant").revenue.mean().tolist())


def test_an_order_from_before_entry_does_not_count_when_it_is_sent_again():
    exposures = LOG.groupby("user_id", as_index=False).first()[["user_id", "variant", "timestamp"]]
    old = exposures.assign(order_id="old", revenue=1000.0).drop(columns="variant")
    twice = [old.assign(timestamp=old.timestamp + pd.Timedelta(seconds=gap)) for gap in (-5, 0)]
    orders = pd.concat([*twice, LOG[["user_id", "timestamp", "revenue"]]])
    result = abcore.analyze(orders, assignments=exposures, once_per="order_id")
    assert observed(result) == pytest.approx(totals(LOG, LOG.revenue))


# Currencies.

RATES = {"USD": 1, "EUR": 1.08, "JPY": 0.0067}
PRICED = LOG.assign(
    currency=LOG.country.map({"US": "USD", "DE": "EUR", "FR": "JPY"}),
    quantity=LOG.orders + 100,
    discount_rate=0.25,
)
PRICED = PRICED.assign(
    revenue=PRICED.revenue / PRICED.currency.map(RATES), shipping=5 / PRICED.currency.map(RATES)
)
IN_DOLLARS = {"currency": "USD", "rates": "EUR=1.08,JPY=0.0067"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("revenue", LOG.revenue),
        ("revenue - shipping", LOG.revenue - 5),
        ("quantity * revenue", LOG.revenue * (LOG.orders + 100)),
        ("revenue * (1 - discount_rate)", LOG.revenue * 0.75),
        ("least(revenue, 40)", LOG.revenue.clip(upper=40)),
        ("CASE WHEN revenue > 40.001 THEN 2 END", 2 * (LOG.revenue > 40)),
        ("revenue / nullif(revenue, 0)", LOG.revenue > 0),
        ("orders", LOG.orders),
        ("ln(1 + revenue)", np.log1p(LOG.revenue)),
        ("revenue > '40.001'", LOG.revenue > 40),
    ],
)
def test_each_amount_is_converted_once_and_nothing_else_is(value, expected):
    result = abcore.analyze(PRICED, value=value, metric="total", **IN_DOLLARS)
    assert observed(result) == pytest.approx(totals(LOG, expected))


def test_a_currency_without_a_rate_is_a_question():
    with refused("which_rate", found=("JPY",)) as caught:
        abcore.analyze(PRICED, value="revenue", currency="USD", rates={"eur": 1.08})
    assert (caught.value.option, bool(caught.value.question)) == ("rates", True)
    with refused("which_currency"):
        abcore.analyze(PRICED, value="revenue - shipping")
    with refused("rates_without_currency"):
        abcore.analyze(PRICED, value="revenue", rates="EUR=1.08")
    with refused("bad_setting"):
        abcore.analyze(PRICED, value="revenue", currency="USD", rates="EUR=0")


@pytest.mark.parametrize(
    "settings",
    [
        {"value": "orders", "denominator": "revenue"},
        {"value": "revenue", "at_least": 50},
        {"value": "revenue > 50"},
        {"value": "orders", "filter": "revenue > 50"},
        {"value": "orders", "exclude_users": "revenue > 500"},
        {"value": "orders", "where": "revenue < 500"},
    ],
)
def test_the_currency_is_asked_for_wherever_an_amount_is_read(settings):
    with refused("which_currency"):
        abcore.analyze(PRICED, **settings)
    with refused("which_rate"):
        abcore.analyze(PRICED, currency="USD", rates="EUR=1.08", **settings)
    assert observed(abcore.analyze(PRICED, **IN_DOLLARS, **settings)) == pytest.approx(
        observed(abcore.analyze(LOG, **settings))
    )


@pytest.mark.parametrize(
    "settings", [{"value": "revenue > 0"}, {"value": "revenue", "metric": "conversion"}]
)
def test_whether_users_bought_at_all_needs_no_currency(settings):
    assert_same_looks(abcore.analyze(PRICED, **settings), abcore.analyze(LOG, **settings))


def test_a_saved_experiment_that_meets_a_new_currency_is_in_doubt(cli, shown, home):
    path = written(PRICED[PRICED.currency != "JPY"], home / "log.csv")
    assert (
        cli("save", "Shop", path, "--value", "revenue", "--currency", "USD", "--rates", "EUR=1.08")[
            0
        ]
        == 0
    )
    assert cli("update", "Shop", written(PRICED, path))[0] == 0
    assert "mixed_currencies" in shown()["verdict"]["doubts"]
    assert cli("update", "Shop", "--rates", IN_DOLLARS["rates"])[0] == 0
    assert "mixed_currencies" not in shown()["verdict"]["doubts"]
    assert shown()["comparisons"][0]["looks"][-1]["observed_arm"] == pytest.approx(
        totals(LOG, LOG.revenue)[1]
    )


# A flat join.

EXPOSURES = TABLES["exposures"].query("experiment == 'checkout'").drop(columns="experiment")
EXPOSURES = EXPOSURES.merge(TABLES["customers"].rename(columns={"id": "user_id"}))
BOUGHT = TABLES["orders"][["user_id", "created_at", "amount"]]
BOUGHT = pd.concat(
    [BOUGHT, BOUGHT.iloc[::2].assign(created_at=lambda own: own.created_at - pd.Timedelta(days=20))]
)
FLAT = EXPOSURES.merge(BOUGHT, how="left")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"by": "country", "covariate": "past_spend"},
        {"start": "2026-03-04", "end": "2026-03-11", "timezone": "America/New_York"},
        {"value": "none", "metric": "time-to-event", "window": "48h"},
        {"exclude_users": "amount > 60", "filter": "amount > 10"},
    ],
)
def test_a_flat_join_gives_what_its_two_tables_give(settings, home):
    settings = {"value": "amount"} | settings
    flat = abcore.analyze(
        written(FLAT, home / "flat.csv"), time="created_at", exposure_time="exposed_at", **settings
    )
    apart = abcore.analyze(BOUGHT, assignments=EXPOSURES, **settings)
    assert_same_looks(flat, apart)
    assert flat.to_dict()["segments"] == list(map(pytest.approx, apart.to_dict()["segments"]))
    assert flat.to_dict()["rows"]["total"] == len(FLAT)
    assert "bad_time" not in left_out(flat)


def test_a_flat_join_is_seen_unasked_and_can_be_saved_and_exported(cli, shown, home):
    path = written(FLAT.fillna({"amount": 0}), home / "flat.csv")
    assert cli("save", "Shop", path)[0] == 0
    assert shown()["plan"]["exposure_time"] == "exposed_at"
    assert (
        shown()["comparisons"][0]["looks"][-1]["n_arm"]
        == looks_of(abcore.analyze(BOUGHT, assignments=EXPOSURES))[-1]["n_arm"]
    )
    assert "buyers_only" not in shown()["codes"]
    assert cli("export", "Shop", home / "shop.abcore")[0] == 0


def test_an_inner_join_may_list_buyers_only():
    assert "buyers_only" in abcore.analyze(FLAT.dropna()).verdict.doubts


def test_a_value_without_a_time_is_unreadable_and_skipping_is_no_advice_for_a_flat_join():
    broken = FLAT.assign(created_at=FLAT.created_at.mask(FLAT.index == FLAT.amount.idxmax()))
    assert left_out(abcore.analyze(broken))["bad_time"] == 1
    with refused("bad_rows", other="entered") as caught:
        abcore.analyze(
            FLAT.rename(columns={"exposed_at": "entered"}), time="created_at", skip_bad_rows=True
        )
    assert caught.value.option == "exposure_time"


def test_rows_keep_their_order_under_a_long_list_of_labels(home):
    """Line numbers, exports and the latest of two rows all rest on that."""
    log = pd.concat([LOG] * 100, ignore_index=True).assign(row=lambda own: own.index)
    log.to_parquet(home / "log.parquet", row_group_size=3000)
    (part,) = table_of(home / "log.parquet").parts
    select = f"{part.cell('row').sql} AS row, {is_blank(part.cell('country'))} AS is_blank"
    for _ in range(3):
        for batch, lines in part.batches(select):
            assert np.array_equal(batch["row"], lines - 1)
