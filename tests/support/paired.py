"""Many simulated experiments in one log: arms 0 and 1 are the first, 2 and 3 the next."""

from dataclasses import dataclass, replace

import numpy as np

from abcore.analysis.fitting import with_kinds
from abcore.analysis.scoring import Scorer
from abcore.base.progress import no_progress
from abcore.base.timeline import DAY, Timeline
from abcore.inference.bands import Band
from abcore.metrics.kinds import inputs_of
from abcore.metrics.scope import Scope
from abcore.plans.plan import Plan
from abcore.rows.shards import LocalShards
from abcore.shares.arrivals import Entries
from abcore.users.events import EventLog, Events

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
        scorer = Scorer.of(plan.primary, plan, log.timeline, 2)
        scope = Scope.of(plan.primary, plan, log)
        looks = scorer.kind.measure(log, plan.primary, scope, (), no_progress).looks
        for control in range(0, arms, 2):
            contrast = scorer.kind.contrast(looks, control, control + 1)
            yield Band(contrast, scorer.method.width(contrast, scorer.settings))


def winners(bands):
    """The shares of experiments in which the second arm was ever shown higher, and lower."""
    return np.mean([[(band.low > 0).any(), (band.high < 0).any()] for band in bands], axis=0)
