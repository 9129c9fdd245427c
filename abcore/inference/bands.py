"""Absolute and relative bands around an arm's difference from the control."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from abcore.base.arrays import Floats, Ints, divide
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.inference.width import Width, closed_looks, distances
from abcore.plans.values import Amount
from abcore.sums.contrast import Contrast


@dataclass(frozen=True)
class Band:
    """Arrays end in an axis of looks, and hold NaN where a value does not exist."""

    contrast: Contrast
    width: Width
    for_harm: "Band | None" = None
    """One of several guardrails counts as broken only if this wider band shows it."""

    @property
    def closed(self) -> Ints:
        return self.width.closed

    @property
    def estimate(self) -> Floats:
        return self.contrast.estimate

    @cached_property
    def half(self) -> Floats:
        return np.where(self.closed == 0, self.width.half, np.nan)

    @property
    def arm_halves(self) -> Floats:
        return np.where(self.closed == 0, self.width.arm_halves, np.nan)

    @cached_property
    def _sides(self) -> Floats | None:
        sides = self.width.sides
        return None if sides is None else np.where(self.closed == 0, sides, np.nan)

    @property
    def arm_ends(self) -> tuple[Floats, Floats]:
        """The low and high ends of each arm's own interval."""
        down, up = (self.arm_halves, self.arm_halves) if self._sides is None else self._sides
        return self.contrast.mean - down, self.contrast.mean + up

    @cached_property
    def _distances(self) -> tuple[Floats, Floats]:
        if self._sides is None:
            return self.half, self.half
        return distances(self._sides, self.width.has_ties)

    @cached_property
    def low(self) -> Floats:
        return self.estimate - self._distances[0]

    @cached_property
    def high(self) -> Floats:
        return self.estimate + self._distances[1]

    @cached_property
    def lift(self) -> Floats:
        return divide(self.estimate, np.abs(self.contrast.mean[0]))

    @cached_property
    def lift_band(self) -> tuple[Floats, Floats]:
        """Fieller's interval, with variances scaled so that it excludes 0 when the band does."""
        base = self.contrast.mean[0]
        if self._sides is None:
            shares = divide(self.arm_halves**2, (self.arm_halves**2).sum(0))
            return self._fieller(*(shares * divide(self.half, np.abs(base)) ** 2))
        is_positive = (base > 0) & (self.arm_ends[0][1] >= 0)
        down, up = self._sides / np.where(is_positive, base, np.nan)
        low = self._fieller(up[0] ** 2, down[1] ** 2)[0]
        high = self._fieller(down[0] ** 2, up[1] ** 2)[1]
        # With ties, each end is the ratio of the arms' own ends.
        lowest = (1 + self.lift - down[1]) / (1 + up[0]) - 1
        highest = divide(1 + self.lift + up[1], np.maximum(1 - down[0], 0)) - 1
        has_ties = self.width.has_ties
        return np.where(has_ties, lowest, low), np.where(has_ties, highest, high)

    def _fieller(self, control: Floats, arm: Floats) -> tuple[Floats, Floats]:
        """Give Fieller's interval, from each side's squared half-width as a share of the control's
        level.
        """
        sign = np.sign(self.contrast.mean[0])
        room = np.where(control < 1, 1 - control, np.nan)
        centre = self.lift + sign * control
        root = np.sqrt(arm * room + (1 + sign * self.lift) ** 2 * control)
        return (centre - root) / room, (centre + root) / room

    def figures(self, *, as_lift: bool) -> tuple[Floats, Floats, Floats]:
        """The estimate, and the low and high ends."""
        if as_lift:
            return self.lift, *self.lift_band
        return self.estimate, self.low, self.high

    def against(self, margin: Amount | None) -> tuple[Floats, Floats]:
        """The ends in the margin's units."""
        return self.figures(as_lift=bool(margin and margin.is_percent))[1:]

    @property
    def ends_clear_of_zero(self) -> bool:
        return bool(self.low[-1] > 0 or self.high[-1] < 0)


def bands_of(
    contrasts: Mapping[int, Contrast], method: Method, settings: Settings
) -> dict[int, Band]:
    own = list(contrasts.values())
    return dict(zip(contrasts, map(Band, own, method.widths(own, settings)), strict=True))


def z_test_bands(contrasts: Mapping[int, Contrast], error: float) -> dict[int, Band]:
    """A fresh z-test at every look. It is not valid, and serves only to show by how much."""
    quantile = -scipy.special.ndtri(error / 2)
    bands = {}
    for arm, contrast in contrasts.items():
        width = Width(
            half=quantile * np.sqrt(contrast.mean_variance.sum(0)),
            arm_halves=quantile * np.sqrt(contrast.mean_variance),
            closed=closed_looks(contrast),
        )
        bands[arm] = Band(contrast, width)
    return bands
