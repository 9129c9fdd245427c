"""Simulated shops whose truth is known, analysed by the real code without a file in between."""

import ast
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from abcore.analysis.aggregating import aggregate
from abcore.analysis.diagnostics.registry import CHECKS
from abcore.analysis.evaluation import evaluate
from abcore.analysis.pipeline import Pipeline
from abcore.config.metric import Timing
from abcore.config.plan import Plan
from abcore.core import timeline
from abcore.core.shards import LocalShards
from abcore.core.timeline import DAY
from abcore.ingest.sources.inputs import Inputs
from abcore.metrics.events import Events
from abcore.metrics.registry import quantities_of
from abcore.stats.traffic import Entries

START = pd.Timestamp("2026-03-02")
SIGNALS = ("clicks", "likes", "shares")
"""Each visit has a count of each, which no arm changes."""


@dataclass(frozen=True, kw_only=True)
class Shop:
    """Users visit on some days, and buy a skewed amount on some visits.

    They are `new` each day and stay, come `once`, or belong to a `pool` of regular customers.
    """

    users: int
    """New users a day, or the size of the pool."""
    who: str = "new"
    buying: float = 0.4
    skew: float = 0.6
    lift: float = 0.0
    """The arm's baskets are this much larger, or with `of_buying`, its purchases likelier."""
    of_buying: bool = False
    half_life: float = np.inf
    """The lift halves in so many days since a user's entry."""
    shares: tuple[float, ...] = (0.5,)
    """The arm's share of new users on each day. The last one holds from then on."""

    def visits(self, rng, days):
        """Give the user and the day of each visit, in order."""
        if self.who == "once":
            return np.arange(self.users * days), np.arange(days).repeat(self.users)
        if self.who == "pool":
            return np.nonzero(rng.random((self.users, days)) < rng.beta(1.2, 6, (self.users, 1)))
        age = np.arange(days) - np.arange(days).repeat(self.users)[:, None]
        is_back = rng.random(age.shape) < rng.beta(2, 4, (len(age), 1))
        return np.nonzero((age == 0) | ((age > 0) & is_back))

    def draw(self, rng, days, *, history=0):
        """Draw a test of so many days, after `history` days without one."""
        user, day = self.visits(rng, history + days)
        taste = rng.lognormal(0, self.skew, user.max() + 1)
        basket = taste[user] * rng.lognormal(3, self.skew, len(user))
        chance, is_before = rng.random(len(user)), day < history
        past = np.bincount(user, basket * (chance < self.buying) * is_before, len(taste))
        known, first, user = np.unique(user[~is_before], return_index=True, return_inverse=True)
        day, basket, chance = day[~is_before] - history, basket[~is_before], chance[~is_before]
        entry = day[first]
        factor = 1 + self.lift * 0.5 ** ((day - entry[user]) / self.half_life)
        treated = basket * factor * (chance < self.buying)
        if self.of_buying:
            treated = basket * (chance < self.buying * factor)
        share = np.take(self.shares, entry, mode="clip")
        return Drawn(
            arm=(rng.random(len(entry)) < share).astype(int),
            entry=entry,
            past=past[known],
            user=user,
            day=day,
            outcomes=np.stack([basket * (chance < self.buying), treated]),
            signals={name: rng.poisson(1.0, len(user)).astype(float) for name in SIGNALS},
        )


@dataclass(frozen=True, kw_only=True)
class Drawn:
    arm: np.ndarray
    entry: np.ndarray
    past: np.ndarray
    user: np.ndarray
    day: np.ndarray
    outcomes: np.ndarray
    """What each visit would bring under the control, and under the arm."""
    signals: dict

    @property
    def columns(self):
        revenue = np.where(self.arm[self.user], self.outcomes[1], self.outcomes[0])
        return {"revenue": revenue, **self.signals}

    def gain(self, days, *, as_conversions=False):
        """Give the true change in the first days' total, had every user had the arm."""
        counts = self.day < days
        totals = [np.bincount(self.user, each * counts) for each in self.outcomes]
        control, arm = ((each > 0 if as_conversions else each).sum() for each in totals)
        return arm - control

    def log(self):
        """Give the test's rows, after one row without an arm for each user's history."""
        rows = {"user_id": self.user, "variant": np.array(["A", "B"])[self.arm[self.user]]}
        rows |= {"date": START + pd.to_timedelta(self.day, "D"), **self.columns}
        had = np.flatnonzero(self.past)
        before = {"user_id": had, "date": START - pd.Timedelta(days=1), "revenue": self.past[had]}
        return pd.concat([pd.DataFrame(rows), *[pd.DataFrame(before)] * bool(len(had))])

    def analysis(self, days=None, **plan):
        """Analyse the first days. It is what `log` would give, several times sooner."""
        days = days or int(self.day.max()) + 1
        reading = _template(repr({"value": "revenue", **plan}), bool(self.past.any()))
        first = reading.data.timeline.first
        values, traits = {}, {}
        for quantity in quantities_of(reading.plan):
            if quantity.timing is Timing.OUTCOME:
                values[quantity] = self.columns[quantity.columns[0]][self.day < days]
            else:
                traits[quantity] = self.past
        is_in = self.entry < days
        events = Events(
            arm=self.arm[is_in],
            entry=(first + self.entry[is_in]) * DAY,
            traits={quantity: each[is_in] for quantity, each in traits.items()},
            user=(is_in.cumsum() - 1)[self.user[self.day < days]],
            time=(first + self.day[self.day < days]) * DAY,
            values=values,
        )
        log = replace(
            reading.data,
            shards=LocalShards([lambda: events]),
            entries=Entries.of(events.entry, events.arm, arms=2, grain="day"),
            timeline=replace(reading.data.timeline, count=days, data_end=None),
        )
        return evaluate(aggregate(replace(reading, data=log, notes=())), timeline.now(), CHECKS)


@cache
def _template(settings, has_history):
    """Read a small log once for each plan, so that a run need only swap its events."""
    small = Shop(users=300, who="pool").draw(np.random.default_rng(0), 9, history=9 * has_history)
    return Pipeline(Inputs.of_log(small.log())).reading(Plan.parse(ast.literal_eval(settings)))


def runs_of(shop, days, runs, *, history=0):
    rng = np.random.default_rng(0)
    return (shop.draw(rng, days, history=history) for _ in range(runs))
