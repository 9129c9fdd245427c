"""An arm may be called "Total". A row of totals has no real user or time."""

import pandas as pd
import pytest

import abcore
from tests.support.logs import shop_log, written
from tests.support.results import left_out

LOG = shop_log(users=450, days=5, arms="ABC").loc[:, "user_id":"revenue"]
LAYOUTS = [
    ["user_id", "variant", "timestamp", "revenue"],
    ["variant", "user_id", "timestamp", "revenue"],
    ["variant", "user_id", "revenue"],
    ["variant", "revenue"],
]


def saved_as(log, path):
    if path.suffix == ".csv":
        return written(log, path)
    log.to_excel(path, index=False)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("columns", LAYOUTS, ids=",".join)
@pytest.mark.parametrize("label", ["Total", "Overall"])
def test_the_arm_is_kept_and_the_footer_is_not(home, label, columns, suffix):
    log = LOG.replace({"variant": {"C": label}}).sort_values("variant")[columns]
    log.loc[log.revenue == 0, "revenue"] = None
    result = abcore.analyze(saved_as(log, home / f"log{suffix}"), value="revenue")
    assert [each["arm"] for each in result.to_dict()["comparisons"]] == ["B", label]
    assert left_out(result) == {}
    footer = pd.DataFrame({columns[0]: [label], "revenue": LOG.revenue.sum()})
    with_footer = saved_as(pd.concat([LOG[columns], footer]), home / f"footer{suffix}")
    assert left_out(abcore.analyze(with_footer, value="revenue")) == {"footer": 1}


@pytest.mark.parametrize(("users", "arms"), [(1990, ["B"]), (1010, ["B", "Total"])])
def test_a_summary_called_total_is_a_footer_only_if_it_adds_the_others_up(home, users, arms):
    columns = {"variant": ["A", "B", "Total"], "users": [1000, 990, users], "conversions": 100}
    result = abcore.analyze(written(pd.DataFrame(columns), home / "summary.csv"))
    assert [each["arm"] for each in result.to_dict()["comparisons"]] == arms
