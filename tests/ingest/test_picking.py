"""Rows of pickers and conditions stand for each other."""

import pytest

import abcore
from abcore.config.conditions import condition, conditions
from abcore.config.plan import Plan
from abcore.ingest.picking import OPERATORS, Pick, as_filters, picks_of, preview_of_conditions
from tests.support.logs import shop_log
from tests.support.tables import table_of

LOG = shop_log(users=200)


@pytest.mark.parametrize("operator", OPERATORS)
@pytest.mark.parametrize("column", ["country", "group", 'odd "name", this', "a.b"])
def test_a_row_is_read_back_from_its_sql(operator, column):
    for values in (("it's 100%",), ("-2.5",), ("a", "b = c")):
        pick = Pick(column, operator, values)
        kept = () if pick.takes_nothing else values if pick.takes_labels else values[:1]
        pick = Pick(column, operator, kept)
        assert picks_of([condition(pick.sql)], are_alternatives=False) == [pick]
        assert picks_of(conditions(as_filters([pick])), are_alternatives=False) == [pick]


@pytest.mark.parametrize("written", ["a > 1 OR b > 1", "a + 1 > 2", "a LIKE 'x%'", "a > > 1"])
def test_what_rows_cannot_show_stays_sql(written):
    assert picks_of([condition(written)], are_alternatives=False) is None


def test_a_preview_counts_the_rows_that_an_analysis_keeps():
    picks = [Pick("country", "is", ("DE", "FR")), Pick("orders", "is above", ("0",))]
    where = as_filters(picks)
    (found,) = preview_of_conditions([table_of(LOG)], conditions(where), "where", Plan())
    assert found.matching == len(LOG.query("country != 'US' and orders > 0"))
    assert found.matching == abcore.analyze(LOG, where=where).to_dict()["rows"]["used"]
    assert len(found.values) == 5
