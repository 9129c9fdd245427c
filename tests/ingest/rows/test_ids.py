"""Ids that a spreadsheet or a float column has touched."""

import pandas as pd
import pytest

import abcore
from tests.support.logs import WEEK
from tests.support.results import assert_same_looks, codes, left_out, refused

LOG = WEEK.assign(user_id=WEEK.user_id.str[1:])
ASSIGNED = LOG.drop_duplicates("user_id")[["user_id", "variant", "timestamp"]]
EVENTS = LOG.drop(columns="variant")


@pytest.mark.parametrize("ending", [".0", ".00", ",0", ".000000"])
def test_a_floats_ending_makes_no_other_user(clean, ending):
    events = EVENTS.assign(user_id=EVENTS.user_id + ending)
    assert_same_looks(abcore.analyze(events, assignments=ASSIGNED), clean)


def test_ids_with_a_point_stay_apart(clean):
    dotted = "1." + LOG.user_id
    assert {"1.1", "1.10", "1.100"} <= set(dotted)
    assert_same_looks(abcore.analyze(LOG.assign(user_id=dotted)), clean)


def test_rounded_ids_that_collide_are_left_out_and_the_others_kept():
    first, second, third = ASSIGNED[ASSIGNED.variant == "A"].user_id[:3]
    rounded = {first: "1.2E+15", second: "1.2E+15", third: "7,7E+15"}
    events, assigned = (each.replace({"user_id": rounded}) for each in (EVENTS, ASSIGNED))
    result = abcore.analyze(events, assignments=assigned)
    is_lost = LOG.user_id.isin([first, second])
    assert_same_looks(result, abcore.analyze(LOG[~is_lost]))
    assert left_out(result) == {"rounded_id": is_lost.sum() + 2}
    assert "rounded_ids" in codes(result)


def test_many_rounded_ids_are_refused_even_past_the_first_rows():
    early = pd.concat([LOG.assign(user_id=LOG.user_id + f"-{copy}") for copy in range(9)])
    with refused("rounded_ids"):
        abcore.analyze(pd.concat([early, LOG.assign(user_id="1.23457E+18")]))
