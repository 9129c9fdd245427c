"""A past log as the planner replays it: the users that it had by each day, and their spread.

Past the log's end, the curve of new users goes on as it bends, and the spread settles.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from abcore.config.requests import MAX_DAYS
from abcore.core.arrays import Bools, Floats, divide, previous
from abcore.core.messages import refusal
from abcore.stats.contrast import Contrast
from abcore.stats.method import Settings
from abcore.stats.moments import Moments
from abcore.stats.power import Forecast, variance_factor
from abcore.stats.sufficient import Statistics, Strata

_DAYS = np.arange(1.0, MAX_DAYS + 1)
_WEEK = 7
_CLEAR_OF_ZERO = 4
"""A level that is so many standard errors above zero can be spoken of in lifts."""


def blinded(statistics: Statistics) -> Statistics:
    """Pool all the arms, and put the same users on both sides. No effect can be seen in them."""

    def twice(moments: Moments) -> Moments:
        return Moments.stack([moments.pooled(0)] * 2)

    def total(counts: Floats) -> Floats:
        return np.stack([counts.sum(0)] * 2)

    strata, returning = statistics.strata, statistics.returning
    return Statistics(
        moments=twice(statistics.moments),
        entered=total(statistics.entered),
        returning=None if returning is None else total(returning),
        strata=strata and Strata(moments=twice(strata.moments), may_join=strata.may_join),
        is_stratified=True,
    )


@dataclass(frozen=True, kw_only=True)
class Traffic:
    """Who had entered a log by each of the looks that count."""

    entered: Floats
    days: Floats | None
    """Each look covers so many days. It is None where that is unknown."""
    stated_as: float
    """A request would state these users as this number: those of a day, or of a whole cohort."""
    has_returns: bool = False
    """Where users come back, new ones are expected to run out, so a bend needs less proof."""

    @property
    def covered(self) -> int:
        """This is the number of whole days. Most logs end a little before midnight."""
        return 0 if self.days is None else min(int(self.days[-1] + 0.1), MAX_DAYS)

    def by_day(self, by_look: Floats) -> Floats:
        """Give a running count of users on each day of a year, for each user of `stated_as`."""
        if self.days is None or not self.covered:
            days = 1 if self.days is None else self.days[-1]
            return np.asarray(_DAYS / days * by_look[-1] / self.stated_as)
        seen = np.interp(_DAYS[: self.covered], [0, *self.days], [0, *by_look])
        return _extended_users(seen, has_returns=self.has_returns) / self.stated_as


@dataclass(frozen=True, kw_only=True)
class Replay:
    """One metric in a test of any length. Each array has a number for every day of a year."""

    days: int
    """The log covers this many days. With 0, users are taken to come steadily."""
    entered: Floats
    """These are the users who have entered, for each user of the stated traffic."""
    units: Floats
    """These are the users or clusters that the metric counts, on the same scale."""
    level: Floats
    growth: Floats
    """An effect on the baseline is this many times as large on each day."""
    variance: Floats
    """This is the variance of one unit's value."""
    information: Floats
    """The correlation of two days' estimates is exp(-d / 2), where d is their distance in this."""
    baseline: float
    is_rate: bool
    has_lifts: bool
    sign: int
    """The effect to find is a rise if this is 1, and a fall if it is -1."""

    @staticmethod
    def of(
        blind: Contrast,
        traffic: Traffic,
        *,
        period_scale: float,
        is_rate: bool,
        accrues: bool,
        sign: int,
    ) -> "Replay":
        """Replay a comparison of a log's users with themselves.

        `period_scale` is its last level, as a multiple of the baseline that effects are stated on.
        Where no user comes back, the whole log's level and spread stand for every day.
        """
        looks = len(traffic.entered)
        counted, levels = blind.observed.users[0, :looks], blind.observed_mean[0, :looks]
        variances = (blind.variance * blind.users[0] / 2)[:looks]
        has_lifts = bool(levels[-1] > _CLEAR_OF_ZERO * np.sqrt(variances[-1] / counted[-1]))
        units, growth = traffic.by_day(counted), np.ones(MAX_DAYS)
        level, variance = levels[-1] * growth, variances[-1] * growth
        information = _logarithm(units)
        has_course = traffic.covered > 1 and not blind.is_observed_once[looks - 1]
        if has_course and traffic.days is not None:
            course = _Course(traffic.days, traffic.covered, is_rate=is_rate, has_lifts=has_lifts)
            level, variance = course.extended(levels, variances)
            information = course.information(blind.correlation[:looks], units)
            if has_lifts or accrues:
                growth = level / levels[-1] if has_lifts else _DAYS / traffic.days[-1]
        return Replay(
            days=traffic.covered,
            entered=traffic.by_day(traffic.entered),
            units=units,
            level=level,
            growth=growth * period_scale,
            variance=variance,
            information=information,
            baseline=float(levels[-1] / period_scale),
            is_rate=is_rate,
            has_lifts=has_lifts,
            sign=sign,
        )

    def users_in(self, days: int) -> float:
        return float(self.entered[days - 1])

    def forecast(self, traffic: Floats, days: int, effect: float) -> Forecast:
        """Foresee a test in the baseline's units, with this traffic on each side."""
        variance = np.stack([self.variance[:days] / self.growth[:days] ** 2] * 2)
        if self.has_lifts:
            rate = self.level[:days] if self.is_rate else None
            variance[1] *= variance_factor(self.sign * effect / self.baseline, rate=rate)
        return _Replayed(
            users=traffic[:, None] * self.units[:days],
            between=(variance[0, -1], variance[1, -1]),
            variance=variance,
            information=self.information[:days],
        )

    def require_room(self, effect: float, days: int) -> None:
        """Refuse an effect that would take a rate to 100% in a test so long."""
        rate = self.level[days - 1]
        if self.is_rate and rate + self.sign * effect * self.growth[days - 1] >= 1:
            raise refusal("rate_without_room", option="effect", rate=rate)

    @property
    def has_settled(self) -> bool:
        """Whether the second half of a year adds next to nothing to the first."""
        precision = self.units * self.growth**2 / self.variance
        return bool(precision[-1] < 1.2 * precision[MAX_DAYS // 2])

    @property
    def is_bending(self) -> bool:
        """Whether fewer new users are foreseen in a year's last week than just past the log."""
        start = min(self.days, MAX_DAYS - 2 * _WEEK)
        first, last = (self.entered[day + _WEEK] - self.entered[day] for day in (start, -1 - _WEEK))
        return bool(last < 0.99 * first)

    @property
    def changes_with_time(self) -> bool:
        """Whether an absolute effect means something else in a test of another length."""
        return bool(np.ptp(self.growth))

    def narrowed_as(self, adjusted: "Replay", bare: "Replay") -> "Replay":
        """Take out the share of the variance that a covariate took out of a shorter log."""
        day = np.minimum(np.arange(MAX_DAYS), max(bare.days, 1) - 1)
        return replace(self, variance=self.variance * (adjusted.variance / bare.variance)[day])


@dataclass(frozen=True, kw_only=True)
class _Replayed(Forecast):
    variance: Floats
    """This is one unit's variance on each side, at each look."""
    information: Floats

    @cached_property
    def products(self) -> Floats:
        spread = np.sqrt(self.variance * self.users)
        correlation = np.exp(-np.abs(self.information - self.information[:, None]) / 2)
        return np.asarray(np.triu(spread[:, :, None] * spread[:, None, :] * correlation))

    def with_true_sigmas(self, settings: Settings) -> Settings:
        """A real log has no one sigma, so each method estimates its own."""
        return settings


def _logarithm(units: Floats) -> Floats:
    """Give the information of users who are observed once. It is level until there are any."""
    return np.asarray(np.log(np.maximum(units, units[units > 0].min())))


@dataclass(frozen=True)
class _Course:
    """How the values of users who come back change, day by day and past the log's end."""

    days: Floats
    covered: int
    is_rate: bool
    has_lifts: bool

    def extended(self, level: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Give the level and the variance. Beside the level, the variance falls as A + B / days."""
        is_known = (variance > 0) & ((level > 0) | (not self.has_lifts))
        level, variance = self._by_day(level, is_known), self._by_day(variance, is_known)
        if not self.has_lifts:
            return level, self._as_a_power(variance, -1, 2)
        relative = variance / level**2
        falling = np.clip(self._slope(1 / _DAYS, relative), 0, relative[-1] * self.covered)
        relative = relative - falling * np.maximum(1 / self.covered - 1 / _DAYS, 0)
        if self.is_rate and level.max() < 1:
            odds = self._as_a_power(level / (1 - level), 0, 1)
            level = odds / (1 + odds)
        else:
            level = self._as_a_power(level, -1, 1)
        return level, relative * level**2

    def information(self, correlation: Floats, units: Floats) -> Floats:
        """Add up what each look adds to the one before. New users add at least their share."""
        steps = -2 * np.log(np.clip(np.nan_to_num(correlation, nan=1), 0.01, 1))
        by_day = self._by_day(steps.cumsum(), np.isfinite(steps))
        by_day += self._slope(np.log(_DAYS), by_day) * np.log(self._times_as_long)
        of_users = np.diff(_logarithm(units), prepend=np.inf)
        return np.asarray(np.maximum(np.diff(by_day, prepend=by_day[0]), of_users).cumsum())

    @property
    def _times_as_long(self) -> Floats:
        return np.maximum(_DAYS / self.covered, 1)

    def _by_day(self, by_look: Floats, is_known: Bools) -> Floats:
        """The last value is held past the end, and the first known one before it."""
        days = np.minimum(_DAYS, self.covered)
        return np.asarray(np.interp(days, self.days[is_known], by_look[is_known]))

    def _slope(self, across: Floats, by_day: Floats) -> float:
        """Fit a straight line to the later half of the log."""
        later = slice((self.covered - 1) // 2, self.covered)
        return float(np.polyfit(across[later], by_day[later], 1)[0])

    def _as_a_power(self, by_day: Floats, least: float, most: float) -> Floats:
        """Go on as the power of time that the log shows, within limits."""
        power = np.clip(self._slope(np.log(_DAYS), np.log(by_day)), least, most)
        return np.asarray(by_day * self._times_as_long**power)


# New users fall off as (day + offset) ** -power, which is what a pool of customers with unlike
# habits gives. With no power they come steadily, and with a large offset they fall exponentially.

_OFFSETS = np.geomspace(1, 1000, 25)[:, None, None]
_FALLS = np.concatenate([[0], np.geomspace(0.02, 8, 80)])[:, None]
"""The logarithm of the daily users falls by one of these over the days that are fitted."""
_FITTED_DAYS = 28
_BEYOND_CHANCE, _LIKELIER_THAN_NOT = 6.0, 1.0
"""A bend is believed if its F statistic is larger than one of these."""
TELLING_DAYS = 2 * _WEEK
"""In a shorter log, a bend cannot be told from the difference between weekdays."""


def _extended_users(users: Floats, *, has_returns: bool) -> Floats:
    """Carry a running count of users on to the end of a year."""
    new, covered = users - previous(users), len(users)
    first_with_any = int((users > 0).argmax())
    if covered > first_with_any + 1 and not new[first_with_any + 1 :].any():
        return np.pad(users, (0, MAX_DAYS - covered), "edge")
    first = max(first_with_any, covered - max(_FITTED_DAYS, covered // 2))
    to_come = _new_users(new[first:], _DAYS[first:], has_returns=has_returns)[covered - first :]
    return np.concatenate([users, users[-1] + to_come.cumsum()])


def _new_users(seen: Floats, days: Floats, *, has_returns: bool) -> Floats:
    """Fit the new users of the first days by Poisson likelihood, and give those of all the days.

    Each weekday has a level of its own, once there are two weeks to tell it from the bend.
    """
    count = len(seen)
    groups = _WEEK if count >= TELLING_DAYS else 1
    if count < (3 if has_returns else _WEEK) or not seen.any():
        return np.full(len(days), seen.mean())
    distance = np.log((days + _OFFSETS) / (days[0] + _OFFSETS))
    shapes = np.exp(-_FALLS * distance / distance[..., count - 1 : count]).reshape(-1, len(days))
    weekday = np.arange(len(days)) % groups
    is_on = weekday[:count, None] == np.arange(groups)
    curves = shapes * divide(seen @ is_on, shapes[:, :count] @ is_on)[:, weekday]
    deviance = 2 * scipy.special.kl_div(seen, curves[:, :count]).sum(1)
    best, steady = deviance.argmin(), 0
    dispersion = max(deviance[best] / max(count - groups - 2, 1), 1)
    bar = _LIKELIER_THAN_NOT if has_returns and groups > 1 else _BEYOND_CHANCE
    is_bent = deviance[steady] - deviance[best] > bar * dispersion
    return np.asarray(curves[best if is_bent else steady])
