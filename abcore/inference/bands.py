"""Absolute and relative bands around an arm's difference from the control."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from abcore.arrays import Floats, Ints, divide
from abcore.inference.methods import Method
from abcore.inference.pair import Pair, pair_of
from abcore.inference.settings import Settings
from abcore.inference.widths import Width, closed_looks
from abcore.looks.sums import Looks
from abcore.options import Amount


@dataclass(frozen=True)
class Band:
    """Arrays end in an axis of looks, and hold NaN where a value does not exist."""

    pair: Pair
    width: Width

    @property
    def closed(self) -> Ints:
        return self.width.closed

    @property
    def estimate(self) -> Floats:
        return self.pair.estimate

    @cached_property
    def half(self) -> Floats:
        return np.where(self.closed == 0, self.width.half, np.nan)

    @property
    def arm_halves(self) -> Floats:
        return np.where(self.closed == 0, self.width.arm_halves, np.nan)

    @property
    def low(self) -> Floats:
        return self.estimate - self.half

    @property
    def high(self) -> Floats:
        return self.estimate + self.half

    @property
    def lift(self) -> Floats:
        return divide(self.estimate, np.abs(self.pair.mean[0]))

    @cached_property
    def lift_band(self) -> tuple[Floats, Floats]:
        """Fieller's interval, with the arms' variances scaled so that it excludes zero just when the band does."""
        base = np.abs(self.pair.mean[0])
        shares = divide(self.arm_halves**2, (self.arm_halves**2).sum(0))
        control, arm = shares * divide(self.half, base) ** 2
        lift, sign = self.lift, np.sign(self.pair.mean[0])
        room = np.where(control < 1, 1 - control, np.nan)
        root = np.sqrt(arm * room + (1 + sign * lift) ** 2 * control)
        return (lift + sign * control - root) / room, (lift + sign * control + root) / room

    def against(self, margin: Amount) -> tuple[Floats, Floats]:
        """The band in the margin's units."""
        return self.lift_band if margin.is_percent else (self.low, self.high)


def bands_of(looks: Looks, control: int, method: Method, settings: Settings) -> dict[int, Band]:
    """A band for each arm but the control."""
    pairs = {arm: pair_of(looks, control, arm) for arm in range(len(looks.entered)) if arm != control}
    return {arm: Band(pair, method.width(pair, settings)) for arm, pair in pairs.items()}


def z_test_band(pair: Pair, error: float) -> Band:
    """A fresh z-test at every look. It is not valid, and serves only to show by how much."""
    quantile = -scipy.special.ndtri(error / 2)
    own = pair.mean_variance
    return Band(pair, Width(quantile * np.sqrt(own.sum(0)), quantile * np.sqrt(own), closed_looks(pair)))
