"""Whether something that is known of users is spread over the arms as chance would spread it."""

from dataclasses import dataclass

import numpy as np
import scipy

from abcore.core.arrays import Floats, Ints, divide

LOOKS = 10
"""Daily looks at growing data are alike. A month of them errs less than so many separate tests."""


@dataclass(frozen=True)
class Imbalance:
    """How much more of something each arm has than its share. Arrays start in an axis of arms."""

    excess: Floats
    variance: Floats

    def __add__(self, other: "Imbalance") -> "Imbalance":
        return Imbalance(self.excess + other.excess, self.variance + other.variance)

    def summed(self) -> "Imbalance":
        """Add up the strata, which are the second axis."""
        return Imbalance(self.excess.sum(1), self.variance.sum(1))

    @property
    def z(self) -> Floats:
        return divide(self.excess, np.sqrt(self.variance), 0)

    @property
    def z_of_counts(self) -> Floats:
        """A few users in a small arm are far from normal, so this goes by Poisson's deviance."""
        size = np.abs(self.excess)
        deviance = (self.variance + size) * np.log1p(divide(size, self.variance, 0)) - size
        return np.asarray(np.sign(self.excess) * np.sqrt(2 * np.maximum(deviance, 0)))


def critical_z(error: float, tests: int = 1) -> float:
    """Give the bar that chance clears with this error, over all of some tests and their looks."""
    return float(-scipy.special.ndtri(error / (2 * tests * LOOKS)))


def of_counts(counts: Floats) -> Imbalance:
    """Set each label against the others, as Mantel and Haenszel do.

    The users are counted in an array shaped (arms, strata, labels).
    """
    users = counts.sum((0, 2), keepdims=True)
    share, having = divide(counts.sum(2, keepdims=True), users, 0), counts.sum(0, keepdims=True)
    spread = divide(having * (users - having), users - 1, 0)
    return Imbalance(counts - share * having, share * (1 - share) * spread)


def of_values(values: Floats, arm: Ints, stratum: Ints, arms: int) -> Imbalance:
    """Compare a number of each randomised unit between the arms, within strata numbered from 0."""
    strata = int(stratum.max(initial=0)) + 1
    slot = arm.astype(np.intp) * strata + stratum
    units = np.bincount(slot, minlength=arms * strata).reshape(arms, strata)
    everyone = units.sum(0)
    centred = values - divide(np.bincount(stratum, values, strata), everyone, 0)[stratum]
    spread = divide(np.bincount(stratum, centred**2, strata), everyone - 1, 0)
    variance = divide(units * (everyone - units), everyone, 0) @ spread
    return Imbalance(np.bincount(arm, centred, arms).astype(float), variance)
