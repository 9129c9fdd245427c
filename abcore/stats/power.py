"""The chance that a method finds an effect, and what the paper promises a fixed cohort."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from abcore import bounds
from abcore.core.arrays import Floats, divide, previous
from abcore.stats.bands import Band
from abcore.stats.contrast import Contrast
from abcore.stats.method import Method, Population, Settings
from abcore.stats.products import MOST_LOOKS, symmetric
from abcore.stats.sufficient import has_no_arrivals

# The chance that a method's band has cleared zero by each look.
#
# The method is run on the sums that an experiment is expected to give. The estimates of successive
# looks are jointly normal, with a covariance that follows from who entered when, so the chance is
# read off a fixed set of such paths.

POWER = 0.8
_NORMALS = 600_000
_FEWEST_PATHS = 2000
_MOST_PATHS = 20_000


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """A control and one arm. A user's value has the variance between + within / age."""

    users: Floats
    """Users so far, shaped (2, looks)."""
    between: tuple[float, float]
    within: float = 0.0
    """If this is 0, a user's value never changes."""

    @property
    def population(self) -> Population:
        return Population(
            is_fixed_cohort=has_no_arrivals(self.users),
            is_panel=bool(self.within),
            has_period_means=bool(self.within),
        )

    @cached_property
    def products(self) -> Floats:
        """Give the expected centred sum of products for looks s <= t, over the users present at s.

        Shaped (2, s, t).
        """
        looks = np.arange(self.users.shape[-1])
        age = np.maximum(looks - looks[:, None] + 1, 1)
        variance = np.reshape(self.between, (2, 1, 1)) + self.within / age
        arrivals = self.users - previous(self.users)
        products: Floats = np.triu((arrivals[..., None] * variance).cumsum(1))
        return products

    def contrast(self) -> Contrast:
        """The expected sums, with no effect."""
        users = self.users
        kept = divide(np.maximum(users - 1, 0), users, 0)  # Centring costs each arm one user.
        with_look_before = np.pad(np.diagonal(self.products, 1, 1, 2), ((0, 0), (1, 0)))
        is_first_look = np.arange(users.shape[-1]) == 0
        return Contrast(
            users=users,
            nonzero=users,
            mean=np.where(users > 0, 0, np.nan),
            squares=np.diagonal(self.products, axis1=1, axis2=2) * kept,
            cross=with_look_before * np.sqrt(kept * previous(kept)),
            covariance=self.covariance[:MOST_LOOKS, :MOST_LOOKS],
            within=np.zeros(users.shape) if self.within else None,
            is_observed_once=is_first_look | (not self.within),
        )

    @cached_property
    def covariance(self) -> Floats:
        """Give the covariance of the estimates at every two looks."""
        sizes = self.users[:, :, None] * self.users[:, None, :]
        return symmetric(divide(self.products, sizes, 0).sum(0))

    def errors(self, mix: tuple[float, ...] = (1,)) -> Floats:
        """Give paths of the estimate's error, shaped (looks, paths).

        Correlated metrics each take their `mix` from a row of their correlation's Cholesky factor.
        """
        covariance = self.covariance
        jitter = 1e-9 * np.maximum(np.diag(covariance), 1e-6 * covariance.max())
        root = np.linalg.cholesky(covariance + np.diag(jitter))
        half = root @ _mixed_normals(len(root), mix)
        return np.hstack([half, -half])

    def with_true_sigmas(self, settings: Settings) -> Settings:
        between = max(self.between)
        return replace(
            settings,
            sigmas=settings.sigmas or (between**0.5, self.within**0.5),
            sigma_once=settings.sigma_once or (between + self.within) ** 0.5,
        )


@lru_cache(maxsize=8)
def _normals(looks: int) -> Floats:
    """They are seeded, so a plan always reads the same."""
    paths = int(np.clip(_NORMALS // looks, _FEWEST_PATHS, _MOST_PATHS))
    return np.random.default_rng(0).standard_normal((looks, paths // 2))


@lru_cache(maxsize=32)
def _mixed_normals(looks: int, mix: tuple[float, ...]) -> Floats:
    """The same paths in another order are independent of them."""
    mixed = mix[0] * _normals(looks)
    for place, share in enumerate(mix[1:], 1):
        mixed += share * np.roll(_normals(looks), place, axis=1)
    return mixed


def half_widths(forecast: Forecast, method: Method, settings: Settings) -> Floats:
    """Give the half-widths, shaped (looks, 1). They are infinite where there is no band."""
    contrast = forecast.contrast()
    half = Band(contrast, method.width(contrast, forecast.with_true_sigmas(settings))).half
    return np.where(np.isnan(half), np.inf, half)[:, None]


def variance_factor(lift: float, *, rate: Floats | None = None) -> Floats:
    """Give the arm's variance as a multiple of the control's, when a lift multiplies its level.

    An amount's grows with the level if more users buy, and with its square if baskets are larger.
    The larger of the two is taken.
    """
    ratio = 1 + np.clip(lift, -0.99, 1)
    if rate is None:
        return np.asarray(max(ratio, ratio**2))
    return np.maximum(divide(ratio * (1 - rate * ratio), 1 - rate, 0), 0.01)


def power_from_here(
    forecast: Forecast,
    method: Method,
    settings: Settings,
    effect: float,
    *,
    now: int,
    seen: float,
    first: int,
) -> Floats:
    """Given that the estimate is `seen` at the look `now`. Looks before `first` cannot show it."""
    errors, with_now = forecast.errors(), forecast.covariance[:, now - 1 : now]
    errors = errors + with_now / with_now[now - 1] * (seen - effect - errors[now - 1])
    is_shown = effect + errors > half_widths(forecast, method, settings)
    is_shown[: first - 1] = False
    power: Floats = np.logical_or.accumulate(is_shown).mean(1)
    return power


# What Proposition 19 and Theorem 20 promise a fixed cohort.


@dataclass(frozen=True, kw_only=True)
class CohortSizes:
    """Sizes at which a test is sure to find the gap whenever its bound holds.

    That is more than 80% power asks.
    """

    proposition19_users: int
    proposition19_period: int | None
    """This is the horizon, or None if the cohort is too small for a promise."""
    proposition19_regret: float
    theorem20_minimum_users: int
    theorem20_period: int | None
    """This is None when no number of periods is enough."""
    theorem20_regret: float | None


def cohort_sizes(
    gap: float, users: Floats, sigmas: tuple[float, float], settings: Settings, *, worse: int
) -> CohortSizes:
    """Regret charges the gap in every period to each user of the side `worse`."""
    between, within = sigmas
    share = users[1] / users.sum()
    regret_a_period = float(users[worse] * gap)
    delta = settings.delta or float(bounds.calibrate("theorem20", settings.error))
    at_horizon = bounds.proposition19_users(
        gap,
        horizon=settings.horizon,
        sigma_user=between,
        sigma_noise=within,
        alpha=settings.error,
        share=share,
    )
    fewest = bounds.theorem20_minimum_users(gap, sigma_user=between, delta=delta, share=share)
    period = bounds.theorem20_period(
        gap, n_control=users[0], n_arm=users[1], sigma_user=between, sigma_noise=within, delta=delta
    )
    is_sure = math.isfinite(period)
    return CohortSizes(
        proposition19_users=int(at_horizon),
        proposition19_period=settings.horizon if users.sum() >= at_horizon else None,
        proposition19_regret=regret_a_period * settings.horizon,
        theorem20_minimum_users=int(fewest),
        theorem20_period=int(period) if is_sure else None,
        theorem20_regret=regret_a_period * int(period) if is_sure else None,
    )
