"""Many simulated experiments in one log: arms 0 and 1 are the first, 2 and 3 the next."""

from dataclasses import dataclass, replace

import numpy as np

from abcore.analysis.aggregating import with_kinds
from abcore.analysis.metric_results import Evaluator
from abcore.config.plan import Plan
from abcore.core.shards import LocalShards
from abcore.core.timeline import DAY, Timeline
from abcore.core.work import no_progress
from abcore.metrics.events import EventLog, Events
from abcore.metrics.registry import inputs_of
from abcore.metrics.scope import Scope
from abcore.stats.bands import Band
from abcore.stats.traffic import Entries

DAYS = 10


@dataclass
class Crowd:
    """Users who enter over ten days, each with a number of rows in the days after."""

    rng: np.random.Generator
    arm: np.ndarray
    entry: np.ndarray
    user: np.ndarray
    time: np.ndarray

    @staticmethod
    def of(runs, users, rows, share=0.5):
        """`rows` draws each user's number of rows. `share` is that of the second arm."""
        rng, count = np.random.default_rng(0), runs * users
        arm = 2 * (np.arange(count) // users) + (rng.random(count) < share)
        entry = rng.integers(DAYS * DAY, size=count)
        user = np.repeat(np.arange(count), rows(rng, count))
        time = entry[user] + rng.exponential(2 * DAY, len(user)).astype(int)
        time[np.unique(user, return_index=True)[1]] = entry[np.unique(user)]
        kept = time < DAYS * DAY
        return Crowd(rng, arm, entry, user[kept], time[kept])

    @property
    def is_treated(self):
        """By row."""
        return self.arm[self.user] % 2 == 1

    def of_user(self, by_user):
        return by_user[self.user]

    def bands(self, values, **settings):
        """One for each experiment. `values` are by row, under the names of the metric's inputs."""
        plan, arms = Plan.parse({"horizon": DAYS, **settings}), self.arm.max() + 1
        by_quantity = {each: values[name] for name, each in inputs_of(plan.primary).items()}
        events = Events(
            arm=self.arm, entry=self.entry, user=self.user, time=self.time, values=by_quantity
        )
        log = EventLog(
            shards=LocalShards([lambda: events]),
            arms=tuple(map(str, range(arms))),
            timeline=Timeline("day", 0, DAYS),
            entries=replace(Entries.none(arms), starts=self.entry[:1]),  # With times of day.
        )
        plan = with_kinds(plan, log)
        evaluator = Evaluator.of(plan.primary, plan, log.timeline, 2)
        scope = Scope.of(plan.primary, plan, log)
        looks = evaluator.kind.aggregate(log, plan.primary, scope, (), no_progress).statistics
        for control in range(0, arms, 2):
            contrast = evaluator.kind.contrast(looks, control, control + 1)
            yield Band(contrast, evaluator.method.width(contrast, evaluator.settings))


def winners(bands):
    """The shares of experiments in which the second arm was ever shown higher, and lower."""
    return np.mean([[(band.low > 0).any(), (band.high < 0).any()] for band in bands], axis=0)
