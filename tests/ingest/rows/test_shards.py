"""Rows in shards."""

import numpy as np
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


@pytest.mark.parametrize("in_memory", [10**9, 0])
def test_one_shard_may_get_nearly_every_row(monkeypatch, in_memory):
    monkeypatch.setattr(dealing, "ROWS_IN_A_SHARD", 100)
    monkeypatch.setattr(dealing, "ROWS_IN_MEMORY", in_memory)
    rng = np.random.default_rng(0)
    key = rng.integers(2**64, size=800, dtype=np.uint64) * (rng.random(800) < 0.1)
    rows = {"key": key, "arm": np.arange(800, dtype=np.int16), "m0": rng.normal(size=800)}
    rows["is_twin"] = rng.random(800) < 0.5
    dealer = dealing.Dealer(800)
    for batch in np.split(np.arange(800), [0, 5, 300, 301]):
        dealer.add({name: column[batch] for name, column in rows.items()}, key[batch])
    shards = list(dealer.shards().map(dict))
    assert sorted(np.concatenate([each["arm"] for each in shards])) == list(range(800))
    for shard in shards:
        assert (np.diff(shard["arm"]) > 0).all()
        for name, column in rows.items():
            np.testing.assert_array_equal(shard[name], column[shard["arm"]], strict=True)
