"""Many simulated experiments."""

from dataclasses import replace

import numpy as np
import pandas as pd

import abcore
from abcore.analysis.aggregating import aggregate
from abcore.analysis.diagnostics.registry import CHECKS
from abcore.analysis.evaluation import evaluate
from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.config.spec import Spec
from abcore.core import timeline
from abcore.core.shards import LocalShards
from abcore.core.timeline import DAY
from abcore.ingest.sources.inputs import Inputs
from abcore.metrics.attributes import grouping_by
from abcore.metrics.events import Events
from abcore.metrics.registry import quantities_of
from abcore.simulation.runner import contestants
from abcore.simulation.splits import simulate_looks, typical_looks
from abcore.stats.traffic import Entries
from tests.support.logs import shop_log


def fresh_experiments(runs, harm=0.0, **plan):
    """New users and values for each run, through the kernel and the verdict."""
    template = Pipeline(Inputs.of_log(shop_log(days=10).assign(speed=1.5)))
    reading = template.reading(Plan.parse({"value": "revenue", "horizon": 10, **plan}))
    effects = [3, -harm] if "metrics" in plan else [0]
    rng, first = np.random.default_rng(0), reading.data.timeline.first
    for _ in range(runs):
        arm, entry = rng.integers(2, size=800), rng.integers(10, size=800)
        user, day = np.nonzero(np.arange(10) >= entry[:, None])
        values = {}
        for quantity, effect in zip(quantities_of(reading.plan), effects, strict=False):
            level = 10 + rng.normal(size=800) + effect * arm
            values[quantity] = level[user] + rng.normal(size=len(user))
        events = Events(
            arm=arm,
            entry=(first + entry) * DAY,
            traits={grouping_by("country"): rng.integers(3, size=800).astype(float)},
            user=user,
            time=(first + day) * DAY,
            values=values,
        )
        log = replace(
            reading.data,
            shards=LocalShards([lambda events=events: events]),
            entries=Entries.of(events.entry, arm, arms=2, grain="day"),
        )
        yield evaluate(aggregate(replace(reading, data=log)), timeline.now(), CHECKS)


def strategies(world, *listed, runs=1000):
    return abcore.simulate({"runs": runs, "world": world, "strategy": list(listed)}).to_dict()[
        "strategies"
    ]


def daily_summaries(gaps):
    """Each day has 200 new users an arm, with an sd of 1. B differs so from a control at 10."""
    days = pd.date_range("2026-03-02", periods=len(gaps))
    arms = {"A": np.full(len(gaps), 10.0), "B": 10 + np.array(gaps)}
    frames = [pd.DataFrame({"date": days, "arm": arm, "mean": mean}) for arm, mean in arms.items()]
    return pd.concat(frames).assign(count=200, variance=1.0)


def judged_runs(effect, *, runs, seed=0):
    """Of 28 days with 200 new users each, and an sd of 1."""
    world = {"population": "iid", "users": 200, "periods": 28, "means": {"A": 1, "B": 1 + effect}}
    (split,) = contestants(Spec.read({"runs": runs, "world": world}))
    rng = np.random.default_rng(seed)
    typical = typical_looks(split.sampler, np.random.default_rng(0), by_entry=False)
    looks = simulate_looks(split.sampler, rng, runs, with_within=False, by_entry=False)
    return split.evaluator.evaluate(replace(looks, typical=typical), 0)
