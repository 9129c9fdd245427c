"""What was randomised, with its values: a shard's users, or their clusters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from abcore.core.arrays import Floats, Ints
from abcore.core.messages import refusal
from abcore.metrics.scope import Periods
from abcore.stats import estimators
from abcore.stats.fading import LATER
from abcore.stats.kernel import total_by_slot
from abcore.stats.moments import VALUE, StepFunctions, Steps
from abcore.stats.tiles import Ages

_MOST_USER_LOOKS = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Units:
    steps: StepFunctions
    entry: Ints
    """This is each unit's first look, from 0. It is past the last for one that takes no part."""
    cohort: Ints
    """This is the entry cohort in which each unit's sums are kept."""
    ages: Ages | None = None
    """For a mean per period, the steps must still be divided by these ages."""
    user: Ints | slice
    """This picks one user from each unit."""

    def in_clusters(self, cluster_of_user: Ints, looks: int) -> "Units":
        """Users of one cluster must be in one cohort."""
        _, user, cluster = np.unique(cluster_of_user, return_index=True, return_inverse=True)
        entry = np.full(len(user), looks)
        np.minimum.at(entry, cluster, self.entry)
        steps = _divided(self.steps, self.ages, looks) if self.ages else self.steps
        return Units(
            steps=estimators.summed_by_cluster(steps, cluster, looks),
            entry=entry,
            cohort=self.cohort[user],
            user=user,
        )


def _divided(steps: StepFunctions, ages: Ages, looks: int) -> StepFunctions:
    """A cluster's users have different ages, so each needs a step at every look."""
    lengths = steps.at.until(looks) - steps.at.look
    if lengths.sum() > _MOST_USER_LOOKS:
        raise refusal("too_many_cluster_looks")
    step = np.repeat(np.arange(len(lengths)), lengths)
    since_step = np.arange(len(step)) - (lengths.cumsum() - lengths)[step]
    every = steps.only(step).with_looks(steps.at.look[step] + since_step)
    age = np.minimum(every.at.look + 1 - ages.entry[every.at.user], ages.most)
    return every.with_values({VALUE: every.values[VALUE] / age})


def first_and_later(
    periods: Periods, amounts: Mapping[str, Floats], week: int, looks: int
) -> StepFunctions:
    """Give each user's totals of the first `week` periods, and of those since.

    A user has steps only from the look after that week, so the two are of the same users.
    """
    items = periods.items
    is_later, look = periods.age >= week, items.look + np.maximum(week - periods.age, 0)
    is_last_of_look = items.is_last | (look != np.roll(look, -1))
    kept = np.flatnonzero(is_last_of_look & (look < looks))
    at = Steps(items.user[kept], look[kept])
    later = {LATER + name: (each * is_later)[kept] for name, each in amounts.items()}
    users = periods.entry.shape
    first = {
        name: total_by_slot(items.user, each * ~is_later, users)[at.user]
        for name, each in amounts.items()
    }
    return StepFunctions(at, later).accumulated().with_values(first)
