"""Metrics that are summed in one pass give what each gives alone."""

import numpy as np
import pandas as pd
import pytest

import abcore
from abcore.ingest.rows import dealing
from abcore.metrics import passes
from abcore.stats.sufficient import Statistics
from tests.support.logs import shop_log, written

FURTHER = [
    {"name": "Orders", "value": "orders"},
    {"name": "Early", "value": "revenue", "window": 3},
    {"name": "Large", "value": "revenue", "filter": "revenue > 20"},
    {"name": "Small", "value": "revenue", "filter": "revenue <= 20"},
    {"name": "Mean", "value": "revenue", "metric": "mean"},
    {"name": "Daily", "value": "revenue", "metric": "per-period"},
    {"name": "Median", "value": "revenue", "quantile": 0.9},
    {"name": "Basket", "value": "revenue", "denominator": "orders"},
    {"name": "Buyers", "value": "revenue", "trigger": "orders > 0"},
]


def sums_of(log, **plan) -> tuple[Statistics, ...]:
    result = abcore.analyze(log, **{"value": "revenue", "by": "country", **plan})
    return result._analysis.aggregates.statistics


def assert_same(found, right):
    for name, array in right.moments.arrays().items():
        np.testing.assert_allclose(getattr(found.moments, name), array, 1e-9, 1e-7, err_msg=name)
    np.testing.assert_array_equal(found.returning, right.returning)
    if right.by_age:
        np.testing.assert_allclose(found.by_age.mean, right.by_age.mean, 1e-9, 1e-9)


@pytest.mark.parametrize("cells", [10**9, 1])
def test_together_and_alone(monkeypatch, cells):
    log = shop_log(lift=0.2)
    alone = [sums_of(log, metrics=[each])[1] for each in FURTHER]
    monkeypatch.setattr(passes, "_MOST_CELLS_IN_A_PASS", cells)
    for found, right in zip(sums_of(log, metrics=FURTHER)[1:], alone, strict=True):
        assert_same(found, right)


@pytest.mark.parametrize("cap", [None, "90%"])
def test_shards_without_repeats_count_toward_the_sums_without_repeats(monkeypatch, cap):
    clean = shop_log(lift=0.5).drop_duplicates()
    doubled = pd.concat([clean, clean.nlargest(2, "revenue")])
    (right,) = sums_of(clean, cap=cap)
    monkeypatch.setattr(dealing, "ROWS_IN_A_SHARD", len(clean) // 6)
    (found,) = sums_of(doubled, cap=cap)
    assert_same(found.without_repeats, right)
    assert cap or found.moments.mean[:, -1].sum() > right.moments.mean[:, -1].sum()


def test_a_metric_that_becomes_a_guardrail_is_checked_as_one(cli, home):
    clean = shop_log(lift=0.5).drop_duplicates()
    log = written(pd.concat([clean, clean.nlargest(2, "revenue")]), home / "log.csv")
    for role, command in (("info", ["save", "Shop", log]), ("guardrail", ["update", "Shop"])):
        metric = f'name = "Orders"\nvalue = "orders"\nmargin = "3%"\nrole = "{role}"'
        (plan := home / "plan.toml").write_text(f'value = "revenue"\n[[metrics]]\n{metric}')
        assert cli(*command, "--plan", plan)[0] == 0
        _, orders = abcore.load("Shop")._analysis.aggregates.statistics
        assert bool(orders.without_repeats) == (role == "guardrail")
