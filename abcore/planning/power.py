"""The chance that a method's band has cleared zero by each look.

The method is run on the sums that an experiment is expected to give. The estimates of successive
looks are jointly normal, with a covariance that follows from who entered when, so the chance is
read off a fixed set of such paths.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from abcore.base.arrays import Floats, divide, previous
from abcore.inference.bands import Band
from abcore.inference.method import Method, Population
from abcore.inference.settings import Settings
from abcore.sums.contrast import Contrast
from abcore.sums.looks import has_no_arrivals
from abcore.sums.products import MOST_LOOKS, symmetric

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

    def errors(self) -> Floats:
        """Paths of the estimate's error, shaped (looks, paths)."""
        covariance = self.covariance
        jitter = 1e-9 * np.maximum(np.diag(covariance), 1e-6 * covariance.max())
        root = np.linalg.cholesky(covariance + np.diag(jitter))
        half = root @ _normals(len(root))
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


def _halves(forecast: Forecast, method: Method, settings: Settings) -> Floats:
    """Give the half-widths, shaped (looks, 1). They are infinite where there is no band."""
    contrast = forecast.contrast()
    half = Band(contrast, method.width(contrast, forecast.with_true_sigmas(settings))).half
    return np.where(np.isnan(half), np.inf, half)[:, None]


def _effects_needed(forecast: Forecast, method: Method, settings: Settings) -> Floats:
    """For each look and path, the smallest true effect that the band shows at that look."""
    return _halves(forecast, method, settings) - forecast.errors()


def power_by_look(forecast: Forecast, method: Method, settings: Settings, effect: float) -> Floats:
    is_shown = _effects_needed(forecast, method, settings) < abs(effect)
    power: Floats = np.logical_or.accumulate(is_shown).mean(1)
    return power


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
    is_shown = effect + errors > _halves(forecast, method, settings)
    is_shown[: first - 1] = False
    power: Floats = np.logical_or.accumulate(is_shown).mean(1)
    return power


def detectable_effect(
    forecast: Forecast, method: Method, settings: Settings, power: float
) -> float:
    """The smallest effect found by the last look with this power."""
    by_path = _effects_needed(forecast, method, settings).min(0)
    return float(np.quantile(by_path, power, method="higher"))
