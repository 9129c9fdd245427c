"""The paper's bounds as methods, with the two variances that they need."""

from dataclasses import replace

import numpy as np

from abcore import bounds
from abcore.core.arrays import Floats, divide, previous
from abcore.core.messages import Message, say
from abcore.stats.contrast import Contrast
from abcore.stats.method import (
    Closed,
    Method,
    Population,
    Settings,
    Width,
    closed_looks,
    in_standard_errors,
)
from abcore.stats.sufficient import Statistics

# The paper's two variances, between and within users, estimated from the data up to each look.


def mean_inverse_age(users: Floats) -> Floats:
    """At each look, the mean over users of 1 / (periods since entry)."""
    looks = np.arange(users.shape[-1])
    age = looks - looks[:, None] + 1
    inverse_age = np.where(age > 0, 1 / np.maximum(age, 1), 0)
    return divide((users - previous(users)) @ inverse_age, users)


def estimated_variances(contrast: Contrast) -> tuple[Floats, Floats]:
    """Each arm's (between, within); NaN until some user has been in for two periods."""
    assert contrast.within is not None
    users = contrast.users
    filled_periods = (users > 0).cumsum(-1)
    freedom = users.cumsum(-1) - users - np.maximum(filled_periods - 1, 0)
    within = divide(contrast.within, np.maximum(freedom, 0))
    of_means = contrast.user_variance / contrast.period_scale**2
    return np.maximum(of_means - within * mean_inverse_age(users), 0), within


def cohort_sigmas(
    contrast: Contrast, settings: Settings, first_share: float
) -> tuple[Floats, Floats]:
    """The sigmas that, common to both arms, give the difference its variance.

    At look 1 the two cannot be told apart, and `first_share` of the variance is put between users.
    """
    if settings.sigmas:
        ones = np.ones(contrast.estimate.shape)
        return settings.sigmas[0] * ones, settings.sigmas[1] * ones
    between, within = estimated_variances(contrast)
    between[..., 0] = first_share * contrast.user_variance[..., 0]
    within[..., 0] = (1 - first_share) * contrast.user_variance[..., 0]
    size = (1 / contrast.present).sum(0)
    return (
        np.sqrt(contrast.difference_variance(between) / size),
        np.sqrt(contrast.difference_variance(within) / size),
    )


_LEAST_KEPT = 0.25
"""Users who keep less of their activity than this share are not the paper's."""
_FEWEST_ACTIONS = 40


def fading_activity(statistics: Statistics) -> tuple[float, float] | None:
    """Test the paper's model, in which a user goes on giving values alike in every period.

    Where it fails, this gives the share of users who act in a period, over the earlier half of
    their time since entry and over the later half.
    """
    by_age = statistics.by_age and statistics.by_age.pooled(0)
    if not by_age or (ages := int((by_age.users > 0).sum())) < 2:
        return None
    halves = slice(ages // 2), slice(ages // 2, ages)
    earlier, later = (by_age.nonzero[each].sum() / by_age.users[each].sum() for each in halves)
    is_telling = earlier * by_age.users[halves[1]].sum() >= _FEWEST_ACTIONS
    return (float(earlier), float(later)) if is_telling and later < _LEAST_KEPT * earlier else None


# Corollary 10 on the difference, for users who are observed once.


class Independent(Method):
    title = "Independent users"
    source = "Corollary 10"
    statement = "corollary10"
    paper_rank = 1
    assumes_one_observation = True
    takes_one_sigma = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        """A known sigma serves only while it is the spread of a user's whole value."""
        smaller = contrast.present.min(0)
        delta = self.delta(settings)
        multiplier = bounds.corollary10_radius(smaller, sigma=np.sqrt(smaller), delta=delta)
        estimated = in_standard_errors(contrast, multiplier)
        if settings.sigma_once is None:
            return estimated
        is_known = contrast.is_observed_once
        variances = settings.sigma_once**2 / contrast.present
        are_equal = np.array_equal(contrast.users[0], contrast.users[1])
        return Width(
            half=np.where(is_known, multiplier * np.sqrt(variances.sum(0)), estimated.half),
            arm_halves=np.where(is_known, multiplier * np.sqrt(variances), estimated.arm_halves),
            closed=np.where(is_known, closed_looks(contrast, estimated=False), estimated.closed),
            is_finite_sample=bool(is_known.all() and are_equal),
        )


# Proposition 11 for each arm, for users who keep arriving and stay.


class Growing(Method):
    title = "Growing population"
    source = "Proposition 11"
    statement = "proposition11-arms"
    paper_rank = 2
    needs_period_means = True

    def obstacle(self, population: Population, settings: Settings) -> Message | None:
        found = super().obstacle(population, settings)
        if not found and settings.sigmas and not settings.sigmas[1]:
            return say("unfit_method.no_noise")
        return found

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        halves = self._radii(contrast, settings)
        closed = closed_looks(contrast, estimated=not settings.sigmas)
        has_no_noise = (closed == 0) & ~np.isfinite(halves.sum(0))
        return Width(
            half=halves.sum(0),
            arm_halves=halves,
            closed=np.where(has_no_noise, Closed.NO_NOISE, closed),
            is_finite_sample=bool(settings.sigmas),
        )

    def _radii(self, contrast: Contrast, settings: Settings) -> Floats:
        """Give each arm's radius.

        Estimated sigmas take the wider of the arms' own and the pooled ones.
        """
        delta, inverse_ages = self.delta(settings), _inverse_ages(contrast)

        def radii(between: Floats, within: Floats) -> Floats:
            return bounds.proposition11_radius(
                contrast.present,
                sigma_user=np.sqrt(between),
                sigma_noise=np.sqrt(within),
                delta=delta,
                inverse_ages=inverse_ages,
            )

        if settings.sigmas:
            return radii(*np.square(settings.sigmas))
        between, within = estimated_variances(contrast)
        pooled = radii(contrast.pooled(between), contrast.pooled(within))
        own = np.where(within > 0, radii(between, within), pooled)
        return np.where(own.sum(0) > pooled.sum(0), own, pooled)


def _inverse_ages(contrast: Contrast) -> Floats:
    """The sum of 1/age over an arm's users, held from the look at which the arm last grew."""
    grew = contrast.users > previous(contrast.users)
    last_growth = np.maximum.accumulate(np.where(grew, contrast.periods - 1, 0), axis=-1)
    sums = mean_inverse_age(contrast.users) * contrast.present
    return np.take_along_axis(sums, last_growth.astype(int), axis=-1)


# Theorem 20, for a fixed cohort that is looked at in every period.


class Static(Method):
    title = "Fixed cohort"
    source = "Theorem 20"
    statement = "theorem20"
    paper_rank = 3
    needs_fixed_cohort = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        floor, noise = self.terms(contrast, settings)
        return cohort_width(contrast, settings, floor + noise)

    def floor(self, contrast: Contrast, settings: Settings) -> Floats | None:
        return self.terms(contrast, settings)[0]

    def terms(self, contrast: Contrast, settings: Settings) -> tuple[Floats, Floats]:
        """The radius's two terms, per period.

        Look 1 takes the split of the variance that makes their sum largest.
        """
        delta = self.delta(settings)
        unit_floor, unit_noise = bounds.theorem20_terms(
            1, n_control=1, n_arm=1, sigma_user=1, sigma_noise=1, delta=delta
        )
        widest_share = float(unit_floor**2 / (unit_floor**2 + unit_noise**2))
        between, within = cohort_sigmas(contrast, settings, widest_share)
        return bounds.theorem20_terms(
            contrast.periods,
            n_control=contrast.present[0],
            n_arm=contrast.present[1],
            sigma_user=between,
            sigma_noise=within,
            delta=delta,
        )

    def sure_by(self, gap: float, users: Floats, settings: Settings) -> float | None:
        if not settings.sigmas:
            return None
        period = bounds.theorem20_period(
            gap,
            n_control=users[0],
            n_arm=users[1],
            sigma_user=settings.sigmas[0],
            sigma_noise=settings.sigmas[1],
            delta=self.delta(settings),
        )
        return float(period)


def cohort_width(contrast: Contrast, settings: Settings, radius: Floats) -> Width:
    """Make a width from the difference's radius per period, which the arms share by their
    variances.
    """
    half = radius * contrast.period_scale
    if settings.sigmas:
        shares = divide(1 / contrast.present, (1 / contrast.present).sum(0))
    else:
        shares = divide(contrast.mean_variance, contrast.variance)
    return Width(
        half=half,
        arm_halves=half * np.sqrt(shares),
        closed=closed_looks(contrast, estimated=not settings.sigmas),
        is_finite_sample=bool(settings.sigmas),
    )


# Proposition 19, for a fixed cohort that is looked at once, at the planned end.


class StaticFixed(Method):
    title = "Fixed cohort, checked once"
    source = "Proposition 19"
    statement = "proposition19"
    paper_rank = 3
    needs_fixed_cohort = True
    uses_horizon = True
    only_at_horizon = True

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        between, within = cohort_sigmas(contrast, settings, first_share=1)
        radius = bounds.proposition19_radius(
            contrast.periods,
            n_control=contrast.present[0],
            n_arm=contrast.present[1],
            sigma_user=between,
            sigma_noise=within,
            alpha=proposition19_error(settings),
        )
        width = cohort_width(contrast, settings, radius)
        is_horizon = contrast.periods == settings.horizon
        return replace(width, closed=np.where(is_horizon, width.closed, Closed.NOT_HORIZON))

    def sure_by(self, gap: float, users: Floats, settings: Settings) -> float | None:
        if not settings.sigmas:
            return None
        needed = bounds.proposition19_users(
            gap,
            horizon=settings.horizon,
            sigma_user=settings.sigmas[0],
            sigma_noise=settings.sigmas[1],
            alpha=proposition19_error(settings),
            share=users[1] / users.sum(),
        )
        return settings.horizon if users.sum() >= needed else np.inf


def proposition19_error(settings: Settings) -> float:
    """The paper's delta is one-sided."""
    return min(2 * settings.delta, 1) if settings.delta else settings.error
