"""Which column says the arm."""

import numpy as np
import pytest

import abcore
from abcore import InputError
from tests.support.logs import shop_log, written
from tests.support.results import refused

LOG = shop_log(users=400, days=6)
BARE = LOG[["user_id", "timestamp", "revenue"]]
IS_B = LOG.variant == "B"
NUMBER = LOG.user_id.str[1:].astype(int)


def asked(log, **plan):
    with pytest.raises(InputError) as error:
        abcore.analyze(log, **plan)
    return error.value


@pytest.mark.parametrize(
    ("columns", "control"),
    [
        ({"user_group": IS_B + 1, "country": LOG.country}, 1),
        ({"testCell": np.where(IS_B, "green", "blue"), "age_group": NUMBER % 3}, "blue"),
        ({"design": np.where(IS_B, "green", "blue")}, "blue"),
    ],
)
def test_a_column_of_a_few_labels_that_users_keep_is_the_arm(columns, control):
    result = abcore.analyze(BARE.assign(**columns), control=control).to_dict()
    assert result["guessed"]["arm"] == next(iter(columns))


@pytest.mark.parametrize(
    ("columns", "choices"),
    [
        ({"country": LOG.country, "page": LOG.index % 4}, ("country",)),
        (
            {"rating": np.where(NUMBER % 3, "A", "B"), "exp_group": IS_B + 1},
            ("rating", "exp_group"),
        ),
        ({"cohort": NUMBER % 2, "exp_group": IS_B + 1}, ("cohort", "exp_group")),
        (
            {"is_test": NUMBER % 9 == 0, "design": np.where(IS_B, "new", "old")},
            ("is_test", "design"),
        ),
        ({"retained": NUMBER % 2}, ("retained",)),
        ({"design": np.where(IS_B, "x", "y"), "shop": LOG.country}, ("design", "shop")),
        (
            {
                "variant": np.where(IS_B, "test", "control"),
                "treatment": np.where(IS_B & (NUMBER % 3 > 0), "test", "control"),
            },
            ("variant", "treatment"),
        ),
        (
            {"group": LOG.country, "side": np.where(IS_B, "test", "control")},
            ("group", "side"),
        ),
    ],
)
def test_otherwise_the_sensible_candidates_are_offered(columns, choices):
    error = asked(BARE.assign(**columns))
    assert (error.option, error.choices) == ("arm", choices)


def test_an_id_and_a_name_for_the_same_arms_are_no_question():
    log = BARE.assign(variation_id=IS_B * 1, variation_name=LOG.variant, arm=LOG.variant)
    assert abcore.analyze(log).to_dict()["guessed"]["arm"] == "variation_name"


def test_daily_files_are_not_taken_for_arms(home):
    days = [written(BARE[day == NUMBER % 2], home / f"day{day}.csv") for day in (0, 1)]
    assert asked(days).option == "arm"


@pytest.mark.parametrize("name", ["variant", "exp_group"])
def test_too_many_arms_get_the_limit(name):
    log = shop_log(users=3000, days=2)[["user_id", "timestamp", "revenue"]]
    error = asked(log.assign(**{name: "v" + (log.user_id.str[1:].astype(int) % 51).astype(str)}))
    assert "51 variants; the limit is 50" in str(error)
    assert not error.question


def test_an_arm_without_the_treatment_is_the_control():
    log = LOG.replace({"A": "No E-Mail", "B": "E-Mail"})
    assert abcore.analyze(log, value="revenue").to_dict()["guessed"]["control"] == "No E-Mail"


def test_segments_by_the_arm_itself_are_explained():
    with refused("by_the_arm") as caught:
        abcore.analyze(LOG[["user_id", "variant", "timestamp", "revenue"]], by="variant")
    assert caught.value.option == "by"
