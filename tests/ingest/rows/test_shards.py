"""Rows in shards."""

import pytest

import abcore
from abcore.ingest.rows import dealing
from tests.support.logs import shop_log
from tests.support.results import assert_same_looks


@pytest.mark.slow
@pytest.mark.parametrize("in_memory", [10**9, 0])
def test_shards_in_memory_or_on_disk_give_the_same_result(monkeypatch, in_memory):
    log, plan = (
        shop_log(lift=0.5),
        {"value": "revenue", "metric": "per-period", "by": "country", "cap": "99%"},
    )
    whole = abcore.analyze(log, **plan)
    monkeypatch.setattr(dealing, "ROWS_IN_A_SHARD", 10)
    monkeypatch.setattr(dealing, "ROWS_IN_MEMORY", in_memory)
    sharded = abcore.analyze(log.sample(frac=1, random_state=0), **plan)
    assert_same_looks(whole, sharded)
    assert sharded.to_dict()["segments"] == [
        pytest.approx(row) for row in whole.to_dict()["segments"]
    ]
    assert sharded.verdict == whole.verdict
