"""Unlike things are not pooled: experiments, and currencies."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore import InputError
from tests.support.designs import draw
from tests.support.logs import WEEK, written
from tests.support.results import assert_same_looks, codes, left_out, refused

OTHER = WEEK.assign(user_id="x" + WEEK.user_id, revenue=WEEK.revenue * 9)
IS_YEN = WEEK.index % 3 == 0
MIXED = WEEK.assign(currency=np.where(WEEK.revenue > 0, np.where(IS_YEN, "JPY", "USD"), ""))


def stacked(column, first="cart", second="banner"):
    return pd.concat([WEEK.assign(**{column: first}), OTHER.assign(**{column: second})])


@pytest.mark.parametrize(
    "column",
    [
        "ab_test",
        "Test",
        "exp_name",
        "A/B Test Name",
        "featureFlag",
        "experimentid",
        "ab_test_label",
    ],
)
def test_two_experiments_are_a_question(clean, column):
    with refused("which_experiment") as asked:
        abcore.analyze(stacked(column))
    assert set(asked.value.choices) == {f"{column}=cart", f"{column}=banner"}
    assert_same_looks(abcore.analyze(stacked(column), where={column: "cart"}), clean)


def test_they_can_be_pooled_on_purpose():
    assert left_out(abcore.analyze(stacked("ab_test"), where="ab_test=*")) == {}


def test_choosing_by_name_settles_the_id_too(clean):
    log = stacked("experiment_name")
    log["experiment_id"] = log.experiment_name.str.len()
    assert_same_looks(abcore.analyze(log, where="experiment_name=cart"), clean)


@pytest.mark.parametrize(
    "columns",
    [{"test": WEEK.index % 70}, {"ab_test": WEEK.variant.str.lower()}, {"is_test": IS_YEN}],
    ids=["a score", "the arm again", "a yes or no"],
)
def test_other_things_under_such_a_name_are_no_question(clean, columns):
    assert_same_looks(abcore.analyze(WEEK.assign(**columns)), clean)


def test_groups_with_their_own_splits_get_a_warning():
    logs = [
        draw(seed, {0: split}, days=4).frame().assign(study=name)
        for seed, (name, split) in enumerate({"north": (4, 1), "south": (1, 4)}.items())
    ]
    logs[1]["user_id"] += "s"
    pooled = abcore.analyze(pd.concat(logs), value="revenue")
    assert [note.level for note in pooled.notes if note.code == "uneven_segment"] == ["warning"]
    assert "uneven_segment" not in codes(abcore.analyze(logs[0], value="revenue"))


def test_one_currency_is_chosen_and_every_user_stays():
    with refused("which_currency", column="currency") as asked:
        abcore.analyze(MIXED)
    assert set(asked.value.choices) == {"USD", "JPY", "*"}
    result = abcore.analyze(MIXED, currency="usd")
    assert_same_looks(result, abcore.analyze(WEEK.assign(revenue=WEEK.revenue * ~IS_YEN)))
    assert "other_currencies" in codes(result)
    with refused("no_such_label", label="EUR"):
        abcore.analyze(MIXED, currency="EUR")


@pytest.mark.parametrize(
    ("value", "plan"),
    [
        ("revenue", {"currency": "*"}),
        ("revenue", {"metric": "conversion"}),
        ("revenue_usd", {}),
        ("minutes", {}),
    ],
)
def test_currencies_that_do_not_matter_are_no_question(value, plan):
    result = abcore.analyze(MIXED.rename(columns={"revenue": value}), value=value, **plan)
    assert_same_looks(result, abcore.analyze(WEEK, metric=plan.get("metric")))


def test_a_second_currency_in_a_saved_experiment_is_a_doubt(cli, shown, home):
    cli("save", "Shop", written(MIXED.replace({"JPY": "USD"}), home / "first.csv"))
    assert cli("update", "Shop", written(MIXED, home / "second.csv"))[0] == 0
    assert shown()["verdict"]["doubts"] == ["mixed_currencies"]
    cli("update", "Shop", "--currency", "*")
    assert shown()["verdict"]["doubts"] == []


def test_numbered_experiments_are_a_question_too():
    with refused("which_experiment", column="ab_test"):
        abcore.analyze(stacked("ab_test", 101, 102))


@pytest.mark.parametrize(
    ("value", "currency"), [("ltv", "currency"), ("amount", "amount_currency"), ("fare", "cur")]
)
def test_money_is_known_under_other_names(value, currency):
    with refused("which_currency"):
        abcore.analyze(MIXED.rename(columns={"revenue": value, "currency": currency}), value=value)


def test_a_blank_beside_a_currency_may_be_the_home_one():
    log = MIXED.replace({"USD": ""})
    with pytest.raises(InputError, match="'\\(blank\\)', 'JPY'"):
        abcore.analyze(log)
    expected = abcore.analyze(WEEK.assign(revenue=WEEK.revenue * IS_YEN))
    assert_same_looks(abcore.analyze(log, currency="JPY"), expected)


def test_a_currency_in_the_assignments_is_chosen_by_a_filter():
    first = WEEK.drop_duplicates("user_id")[["user_id", "variant"]]
    assigned = first.assign(currency=np.where(first.index % 2, "USD", "JPY"))
    with pytest.raises(InputError, match="--where: 'currency="):
        abcore.analyze(WEEK.drop(columns="variant"), assignments=assigned)
    result = abcore.analyze(
        WEEK.drop(columns="variant"), assignments=assigned, where="currency=USD"
    )
    assert "mixed_currencies" not in codes(result)


@pytest.mark.parametrize(
    ("name", "labels"), [("curr_plan", ("free", "pro")), ("currency", ("USD", "$"))]
)
def test_what_only_looks_like_two_currencies_is_no_question(clean, name, labels):
    assert_same_looks(abcore.analyze(WEEK.assign(**{name: np.where(IS_YEN, *labels)})), clean)
