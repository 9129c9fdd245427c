"""The per-look sums against a recomputation from scratch at every look."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abcore.config.metric import Metric
from abcore.core.shards import LocalShards
from abcore.core.timeline import SECOND, Timeline
from abcore.core.work import no_progress
from abcore.metrics.events import EventLog, Events
from abcore.metrics.registry import inputs_of, kind_of
from abcore.metrics.scope import Scope
from abcore.stats.kernel import sum_panel
from abcore.stats.traffic import Entries


def built(metric, arm, entry, rows, covariate, looks, parts=1, cohort=None):
    user, period, value, below = rows
    kind = kind_of(metric)
    inputs = inputs_of(metric)

    def shard(index):
        members, own = np.arange(len(arm)) % parts == index, user % parts == index
        return Events(
            arm=arm[members],
            entry=entry[members] * SECOND,
            traits={inputs.get(f"covariate {''.join(metric.covariates)}"): covariate[members]},
            user=user[own] // parts,
            time=period[own] * SECOND,
            values={inputs["value"]: value[own], inputs.get("denominator"): below[own]},
        )

    shards = LocalShards([partial(shard, index) for index in range(parts)])
    log = EventLog(
        shards=shards,
        arms=("A", "B"),
        timeline=Timeline("period", 0, looks),
        entries=Entries.of(entry * SECOND, arm, arms=2, grain="period"),
    )
    scope = Scope(timeline=log.timeline, window=metric.window, cohort=cohort)
    return kind.aggregate(log, metric, scope, (), no_progress).statistics


def value_of(m, entry, rows, covariate, look):
    """One user's vector at one look, from the definitions; None if the user does not count."""
    window = m.window or 10**6
    if look < entry + (window - 1 if m.complete_windows else 0):
        return None
    rows = [row for row in rows if row[0] <= look and row[0] - entry < window]
    by_period = {}
    for period, value, _ in rows:
        if not np.isnan(value):
            by_period.setdefault(period, []).append(value)
    cap = m.cap.high.value if m.cap else np.inf
    total = sum(
        min(sum(values), cap * (len(values) if m.kind == "mean" else 1))
        for values in by_period.values()
    )
    count = sum(map(len, by_period.values()))
    if m.kind == "mean" and not count:
        return None
    vector = {
        "total": [total],
        "per-period": [total / min(look - entry + 1, window)],
        "conversion": [float(any(value for values in by_period.values() for value in values))],
        "mean": [total / max(count, 1)],
        "ratio": [total, sum(row[2] for row in rows)],
    }[m.kind]
    return np.array(
        vector + ([np.nan_to_num(covariate), np.isnan(covariate)] if m.covariates else []), float
    )


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10**6),
    metric=st.sampled_from(["total", "per-period", "conversion", "mean", "ratio"]),
    window=st.sampled_from([None, 1, 3]),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    parts=st.integers(1, 4),
    cohort=st.sampled_from([None, None, 2]),
)
def test_the_kernel_matches_brute_force(seed, metric, window, flags, parts, cohort):
    rng, (is_complete, is_capped, has_covariate) = np.random.default_rng(seed), flags
    plan = {
        "metric": metric,
        "window": window,
        "complete_windows": bool(window and is_complete),
        "denominator": "d",
    }
    m = Metric.parse(
        plan
        | {
            "cap": 2 if is_capped and metric != "conversion" else None,
            "covariate": "x" if has_covariate else None,
        }
    )
    users, looks, count = rng.integers(1, 25), int(rng.integers(2, 8)), rng.integers(0, 90)
    arm, entry = rng.integers(2, size=users), rng.integers(looks, size=users)
    user = rng.integers(users, size=count)
    period = rng.integers(entry[user], looks)
    value, below = (
        rng.choice([0, 0, 1, -1, 2.5, 7.25, np.nan], count),
        rng.choice([0.0, 1, 2], count),
    )
    covariate = rng.choice([np.nan, 1, 4.5, -2], users)
    sums = built(m, arm, entry, (user, period, value, below), covariate, looks, parts, cohort)
    found = sums.moments

    def at(u, look):
        shift = entry[u] if cohort else 0
        rows = zip(period[user == u] - shift, value[user == u], below[user == u], strict=True)
        return (
            None
            if cohort and entry[u] >= cohort
            else value_of(m, entry[u] - shift, list(rows), covariate[u], look)
        )

    for index, look in np.ndindex(2, looks - (cohort or 1) + 1):
        pairs = [(at(u, look - 1), at(u, look)) for u in np.flatnonzero(arm == index)]
        now = np.array([vector for _, vector in pairs if vector is not None])
        assert found.users[index, look] == len(now)
        if len(now):
            centred = now - now.mean(0)
            assert found.nonzero[index, look] == np.count_nonzero(now[:, 0])
            assert found.mean[index, look] == pytest.approx(now.mean(0), abs=1e-9)
            assert found.squares[index, look] == pytest.approx(centred.T @ centred, abs=1e-8)
        if stayed := [pair for pair in pairs if pair[0] is not None]:
            before, after = np.array(stayed).transpose(1, 0, 2)
            assert found.cross[index, look] == pytest.approx(
                (before - before.mean(0)).T @ (after - now.mean(0)), abs=1e-8
            )
        for earlier in range(look + 1) if sums.products else ():
            pairs = [(at(u, earlier), at(u, look)) for u in np.flatnonzero(arm == index)]
            if stayed := [pair for pair in pairs if pair[0] is not None]:
                before, after = np.array(stayed).transpose(1, 0, 2)
                pair = (index, earlier, look)
                between = (before - before.mean(0)).T @ after
                assert sums.products.between[pair] == pytest.approx(between, abs=1e-8)
                assert sums.products.carried[pair] == pytest.approx(after.mean(0), abs=1e-9)


def panel(values, entry, metric):
    user, period = np.nonzero(np.arange(values.shape[1]) >= entry[:, None])
    rows = (user, period, values[user, period], np.zeros(len(user)))
    return built(
        Metric(kind=metric),
        np.zeros(len(entry), int),
        entry,
        rows,
        np.zeros(len(entry)),
        values.shape[1],
        3,
    )


@pytest.mark.parametrize("metric", ["total", "per-period", "mean"])
def test_a_large_offset_does_not_disturb_the_squares(metric):
    values, entry = np.random.default_rng(0).normal(size=(300, 6)), np.zeros(300, int)
    plain, offset = panel(values, entry, metric), panel(values + 1e9, entry, metric)
    assert offset.moments.squares[0] == pytest.approx(plain.moments.squares[0], rel=1e-5)
    assert offset.moments.cross[0] == pytest.approx(plain.moments.cross[0], rel=1e-5)
    assert offset.within[0] == pytest.approx(plain.within[0], rel=1e-4, abs=1e-3)


def test_a_huge_order_that_is_refunded_leaves_no_trace():
    values, entry = (
        np.random.default_rng(0).integers(9, size=(300, 6)).astype(float),
        np.zeros(300, int),
    )
    spiked = values.copy()
    spiked[7, 1:3] += [1e12, -1e12]
    assert panel(spiked, entry, "total").moments.squares[0, 2:] == pytest.approx(
        panel(values, entry, "total").moments.squares[0, 2:]
    )


@pytest.mark.parametrize("last_entry", [0, 4])
def test_the_dense_sums_of_simulations_are_the_kernels(last_entry):
    rng = np.random.default_rng(1)
    values, entry = (
        rng.poisson(0.4, (80, 7)).astype(float),
        np.sort(rng.integers(last_entry + 1, size=80)),
    )
    dense, within = sum_panel(
        (values[None, entry <= t, t] for t in range(7)), entry, runs=1, looks=7, with_within=True
    )
    looks = panel(values, entry, "per-period")
    for name in ("users", "nonzero", "mean", "squares", "cross"):
        assert getattr(dense, name)[0] == pytest.approx(getattr(looks.moments, name)[0], abs=1e-10)
    assert within[0] == pytest.approx(looks.within[0], abs=1e-10)
