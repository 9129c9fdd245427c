"""Simulated experiments that ramp up, add or drop an arm, or randomise accounts."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from abcore.analysis.aggregating import aggregate
from abcore.analysis.diagnostics.registry import CHECKS
from abcore.analysis.evaluation import evaluate
from abcore.analysis.pipeline import Pipeline
from abcore.config.plan import Plan
from abcore.core import timeline
from abcore.core.shards import LocalShards
from abcore.core.timeline import DAY, HOUR, SECOND
from abcore.ingest.sources.inputs import Inputs
from abcore.metrics.events import Events
from abcore.metrics.registry import quantities_of
from abcore.stats.traffic import Entries

START = pd.Timestamp("2026-03-02")
STEADY = {0: (1, 1)}
RAMP = {0: (19, 1), 4: (4, 1), 8: (1, 1)}
"""The arms' weights from each day on. A day may be a fraction."""
RAMP_PLAN = {"split": "A=19,B=1", "split_from": ["2026-03-06:A=4,B=1", "2026-03-10:A=1,B=1"]}
LATE_ARM = {0: (1, 1, 0), 5: (1, 1, 1)}
DROPPED_ARM = {0: (1, 1, 1), 6: (1, 1, 0)}


@dataclass(frozen=True)
class Drawn:
    arms: int
    days: int
    arm: np.ndarray
    """Like `entry` (in ticks from the start) and `cluster`, by user."""
    entry: np.ndarray
    cluster: np.ndarray | None
    level: np.ndarray
    user: np.ndarray
    """From here on, by row."""
    time: np.ndarray
    shown_arm: np.ndarray
    orders: np.ndarray
    revenue: np.ndarray

    def frame(self):
        columns = {
            "user_id": np.char.add("u", self.user.astype(str)),
            "variant": np.array(list("ABC"))[self.shown_arm],
            "timestamp": START + pd.to_timedelta(self.time, "us"),
            "revenue": self.revenue,
            "orders": self.orders,
            "history": (self.level + np.sin(np.arange(len(self.level))) / 4).round(3)[self.user],
            "country": np.array(["DE", "FR"])[self.user % 2],
        }
        if self.cluster is not None:
            columns["account_id"] = np.char.add("a", self.cluster.astype(str))[self.user]
        return pd.DataFrame(columns).sort_values("timestamp", ignore_index=True, kind="stable")


def draw(seed, schedule, *, users_a_day=150, days=12, lift=0.0, cluster_spread=None, moves=False):
    """Users come back on some days, and spend skewed amounts. Arm B has the `lift`.

    With `cluster_spread`, accounts are randomised; their sizes are log-normal with that sigma.
    With `moves`, a returning user gets the arm that the shares of that moment give.
    """
    rng, users = np.random.default_rng(seed), users_a_day * days
    sizes = np.ones(users, int)
    if cluster_spread is not None:
        sizes = np.ceil(rng.lognormal(1, cluster_spread, users // 4)).astype(int)
    unit = np.arange(len(sizes)).repeat(sizes)
    joined = rng.integers(days * 86_400, size=len(sizes)) * SECOND
    bucket = rng.random(len(sizes))[unit]
    level = rng.lognormal(0, 0.5, len(sizes))[unit]
    entry = joined[unit]

    age = np.arange(days) - (entry // DAY)[:, None]
    user, day = np.nonzero((age == 0) | ((age > 0) & (rng.random(age.shape) < 0.4)))
    later = day * DAY + rng.integers(24, size=len(user)) * HOUR
    time = np.where(age[user, day] == 0, entry[user], later)
    arm = _arm_at(schedule, entry, bucket)
    shown_arm = _arm_at(schedule, time, bucket[user]) if moves else arm[user]
    orders = rng.poisson(0.8, len(user))
    spent = orders * level[user] * rng.lognormal(2, 0.4, len(user)) * (1 + lift * (shown_arm == 1))
    return Drawn(
        arms=len(schedule[0]),
        days=days,
        arm=arm,
        entry=entry,
        cluster=None if cluster_spread is None else unit,
        level=level,
        user=user,
        time=time,
        shown_arm=shown_arm,
        orders=orders,
        revenue=spent.round(2),
    )


def _arm_at(schedule, time, bucket):
    weights = np.array(list(schedule.values()), float)
    stage = np.searchsorted(np.array(list(schedule)) * DAY, time, side="right") - 1
    edges = (weights.cumsum(1) / weights.sum(1, keepdims=True))[stage, :-1]
    return (bucket[:, None] >= edges).sum(1)


@cache
def _template(arms, days):
    log = draw(0, {0: (1,) * arms}, days=days).frame()
    return Pipeline(Inputs.of_log(log)).reading(Plan.parse({"value": "revenue", "horizon": days}))


def analysed(drawn, **settings):
    """As `abcore.analyze` would, but quickly, since no file is read."""
    reading = _template(drawn.arms, drawn.days)
    plan, start = (
        reading.plan.changed(**settings).without_declined(),
        reading.data.timeline.start_ticks(1),
    )
    cluster = drawn.cluster if plan.design.cluster_column else None
    events = Events(
        arm=drawn.arm,
        entry=start + drawn.entry,
        cluster=cluster,
        user=drawn.user,
        time=start + drawn.time,
        values={quantities_of(plan)[0]: drawn.revenue},
    )
    units = slice(None) if cluster is None else np.unique(cluster, return_index=True)[1]
    log = replace(
        reading.data,
        shards=LocalShards([lambda: events]),
        entries=Entries.of(events.entry[units], events.arm[units], arms=drawn.arms, grain="day"),
        is_clustered=cluster is not None,
    )
    return evaluate(aggregate(replace(reading, data=log, plan=plan)), timeline.now(), CHECKS)


def names_a_winner(analysis):
    """Whether any arm's band ever left out zero."""
    standing = analysis.primary.standing
    return bool((standing.better | standing.worse).any())
