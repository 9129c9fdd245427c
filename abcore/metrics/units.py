"""What was randomised, with its values: a shard's users, or their clusters."""

from dataclasses import dataclass, replace

import numpy as np

from abcore.base.arrays import Ints
from abcore.messages import refusal
from abcore.sums import clusters
from abcore.sums.moments import VALUE
from abcore.sums.products import Ages
from abcore.sums.steps import Steps

_MOST_USER_LOOKS = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Units:
    steps: Steps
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
            steps=clusters.gathered(steps, cluster, looks),
            entry=entry,
            cohort=self.cohort[user],
            user=user,
        )


def _divided(steps: Steps, ages: Ages, looks: int) -> Steps:
    """A cluster's users have different ages, so each needs a step at every look."""
    lengths = np.where(steps.is_last, looks, np.roll(steps.look, -1)) - steps.look
    if lengths.sum() > _MOST_USER_LOOKS:
        raise refusal("too_many_cluster_looks")
    step = np.repeat(np.arange(len(lengths)), lengths)
    since_step = np.arange(len(step)) - (lengths.cumsum() - lengths)[step]
    every = replace(steps.only(step), look=steps.look[step] + since_step)
    age = np.minimum(every.look + 1 - ages.entry[every.user], ages.most)
    return every.with_values({VALUE: every.values[VALUE] / age})
