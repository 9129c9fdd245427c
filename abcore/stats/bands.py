"""Bands around an arm's difference and lift, and tests of whether several of them differ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from abcore.config.values import Amount
from abcore.core.arrays import Bools, Floats, Ints, divide
from abcore.stats.contrast import Contrast
from abcore.stats.method import Method, Settings, Width, closed_looks, distances, in_standard_errors
from abcore.stats.sequential import error_spent


@dataclass(frozen=True)
class Band:
    """Arrays end in an axis of looks, and hold NaN where a value does not exist."""

    contrast: Contrast
    width: Width
    method: Method | None = None
    settings: Settings | None = None
    """The method gave the width under these. A z-test's band and a bandit's have neither."""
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
    def standard_error(self) -> Floats:
        """A quantile has none, since its band comes from ranks."""
        has_one = (self.closed == 0) & (self.width.sides is None)
        return np.sqrt(np.where(has_one, self.contrast.variance, np.nan))

    def without_widening(self, horizon: int) -> "Band":
        """Give the band whose multiplier never grows past the one at the planned end.

        It keeps no guarantee. It tells whether the data, or only the multiplier, undid a result.
        """
        multiplier = self.width.multiplier
        if not isinstance(multiplier, np.ndarray) or len(multiplier) <= horizon:
            return self
        at_most = np.where(self.contrast.periods > horizon, multiplier[horizon - 1], np.nan)
        width = in_standard_errors(self.contrast, np.fmin(multiplier, at_most))
        return replace(
            self, width=width, for_harm=self.for_harm and self.for_harm.without_widening(horizon)
        )

    @property
    def ends_clear_of_zero(self) -> bool:
        return bool(self.low[-1] > 0 or self.high[-1] < 0)


def bands_of(
    contrasts: Mapping[int, Contrast], method: Method, settings: Settings
) -> dict[int, Band]:
    widths = method.widths(list(contrasts.values()), [settings] * len(contrasts))
    return {
        arm: Band(contrast, width, method, settings)
        for (arm, contrast), width in zip(contrasts.items(), widths, strict=True)
    }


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


def by_cochrans_q(bands: Sequence[Band], settings: Settings, *, as_lift: bool = False) -> Bools:
    """Tell at each look whether the effects differ, by Cochran's Q. Each look is tested at its own
    part of the error, among the segments with a band.

    A segment's variance is estimated, so it is widened as Student's t is at that look's level.
    """
    estimate, variance = np.stack([_effect(band, as_lift) for band in bands], axis=1)
    counts = np.stack([band.closed == 0 for band in bands]) & (variance > 0)
    level = _levels(counts.sum(0) > 1, settings)
    tail = np.where(level > 0, level, 0.5) / 2
    freedom = np.stack([band.contrast.degrees_of_freedom for band in bands])
    widening = (scipy.special.stdtrit(freedom, tail) / scipy.special.ndtri(tail)) ** 2
    weight = np.where(counts, divide(1, variance * widening), 0)
    estimate = np.where(counts, estimate, 0)
    common = divide((weight * estimate).sum(0), weight.sum(0), 0)
    q = (weight * (estimate - common) ** 2).sum(0)
    differs: Bools = scipy.special.chdtrc(np.maximum(counts.sum(0) - 1, 1), q) < level
    return differs


def by_walds_test(
    bands: Sequence[Band], correlations: Floats, settings: Settings, *, as_lift: bool = False
) -> Bools:
    """Tell at each look whether effects differ whose estimates are correlated.

    `correlations` are of the segments' means on each side, shaped (2, segments, segments, looks).
    The statistic is referred to Hotelling's distribution, on the fewest degrees of freedom.
    """
    estimate, variance = np.stack([_effect(band, as_lift) for band in bands], axis=1)
    counts = np.stack([band.closed == 0 for band in bands]) & (variance > 0)
    sides = np.stack([band.contrast.mean_variance for band in bands], axis=1)
    if as_lift:
        sides = divide(sides, np.stack([band.contrast.mean for band in bands], axis=1) ** 2)
    errors = np.sqrt(divide(sides, sides.sum(0)) * variance)
    freedom = np.stack([band.contrast.degrees_of_freedom for band in bands])
    level = _levels(counts.sum(0) > 1, settings)
    differs = np.zeros(len(level), bool)
    for look in np.flatnonzero(level):
        own = np.flatnonzero(counts[:, look])
        error, correlation = errors[:, own, look], correlations[:, own][:, :, own, look]
        covariance = (error[:, :, None] * correlation * error[:, None, :]).sum(0)
        gaps = np.diff(np.eye(len(own)), axis=0)
        gap = gaps @ estimate[own, look]
        wald = gap @ np.linalg.pinv(gaps @ covariance @ gaps.T, hermitian=True) @ gap
        tested, fewest = len(gap), freedom[own, look].min()
        left = fewest - tested + 1
        differs[look] = (
            scipy.special.fdtrc(tested, left, wald * left / (fewest * tested)) < level[look]
        )
    return differs


def by_overlap(bands: Sequence[Band], *, as_lift: bool = False) -> Bools:
    """Tell at each look whether bands that hold together share no point.

    This needs no independence.
    """
    _, low, high = np.stack([band.figures(as_lift=as_lift) for band in bands], axis=1)
    return np.asarray(np.fmax.reduce(low) > np.fmin.reduce(high))


def _effect(band: Band, as_lift: bool) -> tuple[Floats, Floats]:
    """Give the estimate and its variance. A lift is taken as the logarithm of the ratio."""
    contrast = band.contrast
    if not as_lift:
        return contrast.estimate, contrast.variance
    mean = np.where((contrast.mean > 0).all(0), contrast.mean, np.nan)
    larger_by = divide(contrast.variance, contrast.mean_variance.sum(0))
    return np.log(mean[1] / mean[0]), larger_by * (contrast.mean_variance / mean**2).sum(0)


def _levels(is_tested: Bools, settings: Settings) -> Floats:
    """What each tested look may spend: all that has come due since the last such look."""
    spent = np.full(len(is_tested), settings.error)
    if not settings.is_single_look:
        spent = error_spent(np.arange(1.0, len(is_tested) + 1), settings.horizon, settings.error)
    levels = np.zeros(len(is_tested))
    levels[is_tested] = np.diff(spent[is_tested], prepend=0)
    return levels
