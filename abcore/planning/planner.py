"""Users, days and the smallest detectable effect, for each method."""

from dataclasses import dataclass, replace

import numpy as np

from abcore.base.arrays import Floats
from abcore.base.progress import Progress, no_progress
from abcore.inference.method import Method
from abcore.inference.settings import Settings
from abcore.messages import refusal
from abcore.methods.table import applicable
from abcore.planning.cohort import CohortSizes, cohort_sizes
from abcore.planning.power import Forecast, detectable_effect, power_by_look
from abcore.plans.planning import MAX_DAYS, PlanRequest

_MOST_USERS = 1e13
_LENGTHS_CHARTED = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
"""The chart shows these multiples of the planned days."""


@dataclass(frozen=True, kw_only=True)
class MethodPlan:
    method: Method
    users: int | None
    """The wanted power needs this many users, in all arms over the planned days."""
    days: int | None
    """At the given traffic, with the plan made that long; None if a year is not enough."""
    detectable_effect: float | None
    power_by_day: Floats
    effect_by_days: dict[int, float]


@dataclass(frozen=True, kw_only=True)
class Planned:
    request: PlanRequest
    effect: float
    methods: tuple[MethodPlan, ...]
    cohort: CohortSizes | None = None
    is_hopeless: bool = False
    """Whether a fixed cohort is too small for the wanted power, however long it is watched."""


def make_plan(request: PlanRequest, progress: Progress = no_progress) -> Planned:
    planner = _Planner(request)
    methods = planner.methods()
    plans = []
    for done, method in enumerate(methods):
        progress(done / len(methods), f"Planning for {method.title.lower()}")
        plans.append(planner.plan_for(method))
    planned = Planned(request=request, effect=planner.effect, methods=tuple(plans))
    if not planner.is_cohort:
        return planned
    users = request.users * planner.shares
    sizes = cohort_sizes(planner.effect, users, planner.sigmas, planner.settings(request.horizon))
    return replace(planned, cohort=sizes, is_hopeless=planner.is_hopeless(methods[0]))


class _Planner:
    def __init__(self, request: PlanRequest) -> None:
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

    def plan_for(self, method: Method) -> MethodPlan:
        horizon = self.request.horizon
        lengths = {min(max(round(horizon * part), 1), MAX_DAYS) for part in _LENGTHS_CHARTED}
        effects = {days: self._detectable_in(method, days) for days in sorted(lengths)}
        effects = {days: effect for days, effect in effects.items() if np.isfinite(effect)}
        return MethodPlan(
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
