"""Power analysis: the users, days and smallest detectable effect of each method."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from abcore import bounds
from abcore.config.requests import MAX_DAYS, PowerRequest
from abcore.core.arrays import Floats, divide, previous
from abcore.core.messages import refusal
from abcore.core.work import Progress, no_progress
from abcore.stats.bands import Band
from abcore.stats.contrast import Contrast
from abcore.stats.method import Method, Population, Settings
from abcore.stats.products import MOST_LOOKS, symmetric
from abcore.stats.registry import applicable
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


# What Proposition 19 and Theorem 20 promise a fixed cohort.


@dataclass(frozen=True, kw_only=True)
class CohortSizes:
    """Sizes at which a test is sure to find the gap whenever its bound holds.

    That is more than 80% power asks.
    """

    proposition19_users: int
    proposition19_regret: float
    theorem20_minimum_users: int
    theorem20_period: int | None
    """This is None when no number of periods is enough."""
    theorem20_regret: float | None


def cohort_sizes(
    gap: float, users: Floats, sigmas: tuple[float, float], settings: Settings
) -> CohortSizes:
    """Regret charges the gap to the larger arm in every period, as either may be the worse."""
    between, within = sigmas
    share = users[1] / users.sum()
    regret_a_period = float(users.max() * gap)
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
        proposition19_regret=regret_a_period * settings.horizon,
        theorem20_minimum_users=int(fewest),
        theorem20_period=int(period) if is_sure else None,
        theorem20_regret=regret_a_period * int(period) if is_sure else None,
    )


# Users, days and the smallest detectable effect, for each method.

_MOST_USERS = 1e13
_LENGTHS_CHARTED = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
"""The chart shows these multiples of the planned days."""


@dataclass(frozen=True, kw_only=True)
class MethodPower:
    method: Method
    users: int | None
    """The wanted power needs this many users, in all arms over the planned days."""
    days: int | None
    """At the given traffic, with the plan made that long; None if a year is not enough."""
    detectable_effect: float | None
    power_by_day: Floats
    effect_by_days: dict[int, float]


@dataclass(frozen=True, kw_only=True)
class PowerAnalysis:
    request: PowerRequest
    effect: float
    methods: tuple[MethodPower, ...]
    cohort: CohortSizes | None = None
    is_hopeless: bool = False
    """Whether a fixed cohort is too small for the wanted power, however long it is watched."""


def analyse_power(request: PowerRequest, progress: Progress = no_progress) -> PowerAnalysis:
    planner = _Planner(request)
    methods = planner.methods()
    plans = []
    for done, method in enumerate(methods):
        progress(done / len(methods), f"Planning for {method.title.lower()}")
        plans.append(planner.plan_for(method))
    planned = PowerAnalysis(request=request, effect=planner.effect, methods=tuple(plans))
    if not planner.is_cohort:
        return planned
    users = request.users * planner.shares
    sizes = cohort_sizes(planner.effect, users, planner.sigmas, planner.settings(request.horizon))
    return replace(planned, cohort=sizes, is_hopeless=planner.is_hopeless(methods[0]))


class _Planner:
    def __init__(self, request: PowerRequest) -> None:
        self.request = request
        self.effect = request.effect.of(request.baseline or 0)
        self.sigmas = (request.sigma_user or 0.0, request.sigma_noise or 0.0)
        self.is_cohort = request.population == "static"
        self.is_observed_once = request.population == "iid"
        has_no_sigma = request.sigma_user is None and request.sigma_noise is None
        self.is_rate = has_no_sigma and self.is_observed_once
        control = request.control_share or 1 / request.arms
        self.shares = np.array([control, (1 - control) / (request.arms - 1)])
        self._check()

    def _check(self) -> None:
        baseline = self.request.baseline or 0
        if self.request.effect.is_percent and not baseline:
            raise refusal("lift_without_baseline")
        if self.is_rate and not 0 < baseline < 1 - self.effect:
            raise refusal("impossible_rate")
        has_spread = any(self.sigmas) if self.is_observed_once else self.sigmas[1] > 0
        if not (self.is_rate or has_spread):
            raise refusal("no_spread")
        if not 1e-8 < self.effect / (max(self.sigmas) or 1) < 1e8:
            raise refusal("unlike_units")

    def settings(self, days: int) -> Settings:
        return Settings(error=self.request.alpha / (self.request.arms - 1), horizon=days)

    def methods(self) -> list[Method]:
        days = max(self.request.horizon, self.request.wait + 2)
        forecast = self._forecast(self._users_in(days), days, self.effect)
        return applicable(forecast.population, self.settings(days))

    def plan_for(self, method: Method) -> MethodPower:
        horizon = self.request.horizon
        lengths = {min(max(round(horizon * part), 1), MAX_DAYS) for part in _LENGTHS_CHARTED}
        effects = {days: self._detectable_in(method, days) for days in sorted(lengths)}
        effects = {days: effect for days, effect in effects.items() if np.isfinite(effect)}
        return MethodPower(
            method=method,
            users=self._users_needed(method),
            days=self._days_needed(method),
            detectable_effect=effects.get(horizon),
            power_by_day=self._power(method, horizon),
            effect_by_days=effects,
        )

    def is_hopeless(self, method: Method) -> bool:
        """The best case is one look, after time has removed all the noise."""
        between = max(self.sigmas[0] ** 2, 1e-12 * self.sigmas[1] ** 2)
        users = self.request.users * self.shares[:, None]
        best_case = Forecast(users=users, between=(between, between))
        one_look = replace(self.settings(1), is_single_look=True)
        return detectable_effect(best_case, method, one_look, self.request.power) > self.effect

    def _users_in(self, days: int) -> float:
        return self.request.users * (1 if self.is_cohort else days)

    def _forecast(self, total: float, days: int, effect: float) -> Forecast:
        counted = np.maximum(np.arange(1, days + 1) - self.request.wait, 0)
        growth = np.minimum(counted, 1) if self.is_cohort else counted / days
        users = total * self.shares[:, None] * growth
        between, within = np.square(self.sigmas)
        if self.is_rate:
            control = self.request.baseline or 0
            arm = min(control + effect, 1)
            return Forecast(users=users, between=(control * (1 - control), arm * (1 - arm)))
        if self.is_observed_once:
            return Forecast(users=users, between=(between + within, between + within))
        return Forecast(users=users, between=(between, between), within=within)

    def _power(self, method: Method, days: int) -> Floats:
        if days <= self.request.wait:
            return np.zeros(days)
        forecast = self._forecast(self._users_in(days), days, self.effect)
        return power_by_look(forecast, method, self.settings(days), self.effect)

    def _detectable(self, method: Method, total: float, days: int, near: float) -> float:
        if days <= self.request.wait:
            return np.inf
        forecast = self._forecast(total, days, near)
        return detectable_effect(forecast, method, self.settings(days), self.request.power)

    def _detectable_in(self, method: Method, days: int) -> float:
        effect = self.effect
        for _ in range(3 if self.is_rate else 1):  # A rate's variance moves with the effect.
            effect = self._detectable(method, self._users_in(days), days, effect)
        return effect

    def _users_needed(self, method: Method) -> int | None:
        """The detectable effect falls nearly as 1 / sqrt(users), which makes each guess good."""
        days = self.request.horizon
        too_few, enough, total = 0.0, _MOST_USERS, self._users_in(days)
        for _ in range(60):
            ratio = self._detectable(method, total, days, self.effect) / self.effect
            if ratio > 1:
                too_few = total
            else:
                enough = total
            if enough - too_few <= max(0.002 * enough, 1) or 0.999 < ratio <= 1:
                break
            guess = total * ratio**2 * 1.001
            if not too_few < guess < enough:
                guess = min((too_few + enough) / 2, 10 * total)
            total = guess
        return int(np.ceil(enough)) if enough < _MOST_USERS else None

    def _days_needed(self, method: Method) -> int | None:
        def is_enough(days: int) -> bool:
            return bool(self._power(method, days)[-1] >= self.request.power)

        too_few, enough = 0, self.request.horizon
        while not is_enough(enough):
            if enough == MAX_DAYS:
                return None
            too_few, enough = enough, min(3 * enough, MAX_DAYS)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if is_enough(middle):
                enough = middle
            else:
                too_few = middle
        return enough
