"""One metric's sufficient statistics at every look, which are small whatever the log's size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from abcore.core.arrays import Bools, Floats, Ints
from abcore.stats.estimators import covariates_among, members
from abcore.stats.moments import Moments
from abcore.stats.products import Products
from abcore.stats.quantiles import Ranks

USERS_AN_ARM_IN_A_STRATUM = 20
VARIANTS = ("reweighted", "without_repeats", "without_covariates", "first_and_later")
"""These fields of `Statistics` hold other statistics of the same users."""


@dataclass(frozen=True, kw_only=True)
class Strata:
    """The same sums for each entry period. Arrays are shaped (arms, strata, ..., looks)."""

    moments: Moments
    products: Products | None = None
    """These are the products of the strata that have users at the looks which products cover."""
    by_age: Moments | None = None
    may_join: Bools | None = None
    """This tells for each stratum whether it may be joined to the one before.

    With None, none is.
    """

    def __getitem__(self, arms: Any) -> "Strata":
        products = self.products and self.products[arms]
        return Strata(moments=self.moments[arms], products=products, may_join=self.may_join)

    def head(self, count: int) -> "Strata":
        products = self.products and self.products.head(count)
        return Strata(moments=self.moments.head(count), products=products, may_join=self.may_join)

    def joined(self) -> "Strata":
        """With each stratum that has few users joined to the next, where that is allowed."""
        if self.may_join is None:
            return self
        arms, strata, *_, looks = self.moments.users.shape
        users = self.moments.users.sum(0).reshape(strata, -1, looks).mean(1)
        firsts = firsts_of_joined(users, self.may_join, arms)
        if len(firsts) == strata:
            return self
        products = self.products and self.products.joined(firsts)
        return Strata(moments=self.moments.joined(firsts), products=products)


def firsts_of_joined(users: Floats, may_join: Bools, arms: int) -> Ints:
    """The strata that start a run with enough users. `users` are by stratum and look.

    A stratum of n users loses about 1/n of what they say, and all of it if an arm has none. A run
    is counted as it stood when the next user came, so that later data never move an earlier cut.
    """
    has_later_users = np.logical_or.accumulate(users[::-1] > 0)[::-1]
    so_far = np.vstack([np.zeros(users.shape[1]), users.cumsum(0)])
    firsts = [0]
    for stratum, look in enumerate(has_later_users.argmax(1).tolist()[1:], 1):
        gathered = so_far[stratum, look] - so_far[firsts[-1], look]
        if not may_join[stratum] or gathered >= USERS_AN_ARM_IN_A_STRATUM * arms:
            firsts.append(stratum)
    return np.array(firsts)


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """Arrays are shaped (arms, ..., looks). Any middle axes are simulated runs.

    Where clusters were randomised, they are what "users" counts.
    """

    moments: Moments
    entered: Floats
    """Users who have entered, whether or not the metric counts them."""
    returning: Floats | None = None
    """This counts the values that users have had in a period after entry.

    It is None where unknown.
    """
    within: Floats | None = None
    """Squares of users' values in each period about their own means, with the arm's period means
    removed. None where the data are not the paper's panel of one value a user and period."""
    total: Floats | None = None
    """The total of all users' values in all periods so far, if it is not `users * mean`."""
    limits: Floats | None = None
    """The lowest and highest value of a user in a period."""
    extremes: Floats | None = None
    """These are each arm's lowest and highest users' values at the last look, in order, padded with
    NaN.
    """
    by_age: Moments | None = None
    """These are the moments of each period since entry at the last look, over the users of that
    age.
    """
    products: Products | None = None
    strata: Strata | None = None
    is_stratified: bool = False
    """Whether arms are compared within entry periods, where the sums allow it."""
    plain_looks: Ints | None = None
    """For every two arms, how many looks are compared plainly all the same. See `as_stored`."""
    typical: "Statistics | None" = None
    """A few runs with their products, whose covariance all the simulated runs share."""
    ranks: Ranks | None = None
    """A quantile has its ranks here, and its moments are those of the values at or below it."""
    reweighted: "Statistics | None" = None
    """A quantile's stand-in for strata: the same, with every arm weighted to one mix of them."""
    without_repeats: "Statistics | None" = None
    """The same with each repeated row counted once, if the plan does not say whether it should."""
    without_covariates: "Statistics | None" = None
    """The same without its covariates, where they left less room for products."""
    first_and_later: "Statistics | None" = None
    """The totals of users' first week and of the time since, for those who are past that week."""
    steps: "tuple[Statistics, ...]" = ()
    """A funnel has the statistics of its earlier steps here."""
    segments: "Mapping[tuple[str, str], Statistics]" = field(default_factory=dict)
    """Each segment has its own statistics, under its column and name."""
    correlations: Mapping[str, Floats] = field(default_factory=dict)
    """If clusters were randomised, a column has the correlations of its segments' plain means.

    They are shaped (arms, segments, segments, looks).
    """

    @property
    def arms(self) -> int:
        return len(self.entered)

    @property
    def count(self) -> int:
        return int(self.entered.shape[-1])

    @property
    def has_covariate(self) -> bool:
        return bool(covariates_among(self.moments.names))

    @property
    def people(self) -> Floats:
        """The users whom the metric counts, whatever the units."""
        return self.ranks.people if self.ranks else members(self.moments)

    @property
    def can_stratify(self) -> bool:
        return bool(self.strata or self.reweighted)

    @property
    def is_fixed_cohort(self) -> bool:
        return has_no_arrivals(self.entered)

    def plain_looks_of(self, control: int, arm: int) -> int:
        return 0 if self.plain_looks is None else int(self.plain_looks[control, arm])

    def with_segments(self, segments: "Mapping[tuple[str, str], Statistics]") -> "Statistics":
        """Add those of the segments that have users."""
        return replace(
            self, segments={k: each for k, each in segments.items() if each.entered.any()}
        )

    def head(self, count: int) -> "Statistics":
        """The sums as they stood at an earlier look."""
        if count >= self.count:
            return self
        by_look: dict[str, Any] = {
            name: array[..., :count] for name, array in self._by_look().items()
        }
        variants = {name: own.head(count) for name in VARIANTS if (own := getattr(self, name))}
        return replace(
            self,
            moments=self.moments.head(count),
            products=self.products and self.products.head(count),
            strata=self.strata and self.strata.head(count),
            ranks=self.ranks and self.ranks.head(count),
            steps=tuple(each.head(count) for each in self.steps),
            segments={key: each.head(count) for key, each in self.segments.items()},
            correlations={by: each[..., :count] for by, each in self.correlations.items()},
            extremes=None,
            by_age=None,
            **by_look,
            **variants,
        )

    @staticmethod
    def of_runs(runs: Sequence["Statistics"]) -> "Statistics":
        """Stack several runs' statistics, with an axis of runs before the looks."""
        by_run = [run._by_look() for run in runs]
        by_look: dict[str, Any] = {
            name: np.stack([run[name] for run in by_run], 1) for name in by_run[0]
        }
        strata = None
        if each := [run.strata for run in runs if run.strata]:
            moments = Moments.stack([run.moments for run in each], 2)
            products = _stacked([run.products for run in each], 2)
            strata = Strata(moments=moments, products=products, may_join=each[0].may_join)
        return Statistics(
            moments=Moments.stack([run.moments for run in runs], 1),
            products=_stacked([run.products for run in runs], 1),
            strata=strata,
            **by_look,
        )

    def _by_look(self) -> dict[str, Floats]:
        arrays = {name: getattr(self, name) for name in ("entered", "returning", "within", "total")}
        return {name: array for name, array in arrays.items() if array is not None}


def _stacked(by_run: Sequence[Products | None], axis: int) -> Products | None:
    known = [each for each in by_run if each]
    return Products.stack(known, axis) if known else None


def has_no_arrivals(entered: Floats) -> bool:
    return bool(np.all(entered[..., 0] == entered[..., -1]))
