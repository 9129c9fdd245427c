"""Users, days and the smallest detectable effect, for each method."""

from dataclasses import dataclass

import numpy as np

from abcore import bounds
from abcore.arrays import Floats, Progress, no_progress
from abcore.errors import InputError
from abcore.inference.methods import Method, applicable
from abcore.inference.settings import Settings
from abcore.options.planning import MAX_DAYS, PlanRequest
from abcore.planning.cohort import CohortSizes, cohort_sizes
from abcore.planning.power import Design, detectable_effect, power_by_look

_MOST_USERS = 1e13


@dataclass(frozen=True)
class MethodPlan:
    method: Method
    users: int | None
    """In all arms over the planned days, for the wanted power."""
    days: int | None
    """At the given traffic, with the plan made that long; None if a year is not enough."""
    detectable_effect: float | None
    power_by_day: Floats
    effect_by_days: dict[int, float]


@dataclass(frozen=True)
class Planned:
    request: PlanRequest
    effect: float
    methods: tuple[MethodPlan, ...]
    cohort: CohortSizes | None
    is_hopeless: bool
    """Whether a fixed cohort is too small for the wanted power, however long it is watched."""


class _Planner:
    def __init__(self, request: PlanRequest) -> None:
        self.request, baseline = request, request.baseline
        if request.effect.is_percent and not baseline:
            raise InputError("A lift needs a baseline other than 0. Give --baseline, or an absolute --effect.")
        self.effect = request.effect.size * (abs(baseline or 0) if request.effect.is_percent else 1)
        self.sigmas = (request.sigma_user or 0.0, request.sigma_noise or 0.0)
        self.is_conversion = request.sigma_user is None and request.sigma_noise is None and request.population == "iid"
        if self.is_conversion and not (baseline and baseline > 0 and baseline + self.effect < 1):
            raise InputError(
                "Without sigmas the metric is a conversion rate, so --baseline, and with "
                "--effect added, must lie between "
                "0 and 1. For any other metric give its spread with --sigma-noise."
            )
        if not self.is_conversion and not (any(self.sigmas) if request.population == "iid" else self.sigmas[1]):
            raise InputError(
                "The values need some spread. Give a --sigma-noise above 0, and --sigma-user if users return."
            )
        if not 1e-8 < self.effect / (max(self.sigmas) or 1) < 1e8:
            raise InputError("--effect and the sigmas differ by a factor of over 100 million. Check their units.")
        control = request.control_share or 1 / request.arms
        self.shares = np.array([control, (1 - control) / (request.arms - 1)])
        self.error = request.alpha / (request.arms - 1)

    def total_users(self, days: int) -> float:
        return self.request.users * (1 if self.request.population == "static" else days)

    def design(self, total: float, days: int, effect: float) -> Design:
        growth = np.ones(days) if self.request.population == "static" else np.arange(1, days + 1) / days
        users = total * self.shares[:, None] * growth
        between, within = np.square(self.sigmas)
        if self.is_conversion:
            control = self.request.baseline or 0
            arm = min(control + effect, 1)
            return Design(users, (control * (1 - control), arm * (1 - arm)))
        if self.request.population == "iid":
            return Design(users, (between + within,) * 2)
        return Design(users, (between, between), within)

    def power(self, method: Method, total: float, days: int) -> Floats:
        return power_by_look(self.design(total, days, self.effect), method, Settings(self.error, days), self.effect)

    def smallest(self, method: Method, total: float, days: int, near: float) -> float:
        return detectable_effect(self.design(total, days, near), method, Settings(self.error, days), self.request.power)

    def detectable(self, method: Method, days: int) -> float:
        effect = self.effect
        for _ in range(3 if self.is_conversion else 1):  # A rate's variance moves with the effect.
            effect = self.smallest(method, self.total_users(days), days, effect)
        return effect

    def users_needed(self, method: Method) -> int | None:
        """The detectable effect falls nearly as 1 / sqrt(users), which makes a good guess at each step."""
        low, high, total = 0.0, _MOST_USERS, self.total_users(self.request.horizon)
        for _ in range(60):
            ratio = self.smallest(method, total, self.request.horizon, self.effect) / self.effect
            low, high = (total, high) if ratio > 1 else (low, total)
            if high - low <= max(0.002 * high, 1) or 0.999 < ratio <= 1:
                break
            guess = total * ratio**2 * 1.001
            total = guess if low < guess < high else min((low + high) / 2, 10 * total)
        return int(np.ceil(high)) if high < _MOST_USERS else None

    def days_needed(self, method: Method) -> int | None:
        def is_enough(days: int) -> bool:
            return bool(self.power(method, self.total_users(days), days)[-1] >= self.request.power)

        low, high = 0, self.request.horizon
        while not is_enough(high):
            if high == MAX_DAYS:
                return None
            low, high = high, min(3 * high, MAX_DAYS)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if is_enough(middle) else (middle, high)
        return high


def make_plan(request: PlanRequest, progress: Progress = no_progress) -> Planned:
    planner, horizon = _Planner(request), request.horizon
    total = planner.total_users(horizon)
    expected = planner.design(total, max(horizon, 2), planner.effect).expected_looks()
    methods = applicable(expected, Settings(planner.error, horizon))
    lengths = sorted({min(max(round(horizon * part), 1), MAX_DAYS) for part in (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)})
    plans = []
    for done, method in enumerate(methods):
        progress(done / len(methods), f"Planning for {method.title.lower()}")
        effects = {days: effect for days in lengths if np.isfinite(effect := planner.detectable(method, days))}
        needed = planner.users_needed(method), planner.days_needed(method)
        plans.append(MethodPlan(method, *needed, effects.get(horizon), planner.power(method, total, horizon), effects))
    cohort, is_hopeless = None, False
    if request.population == "static":
        users = total * planner.shares
        delta = float(bounds.calibrate("theorem20", planner.error))
        cohort = cohort_sizes(planner.effect, (users[0], users[1]), planner.sigmas, horizon, planner.error, delta)
        limit = Design(users[:, None], (max(planner.sigmas[0] ** 2, 1e-12 * planner.sigmas[1] ** 2),) * 2)
        is_hopeless = (
            detectable_effect(limit, methods[0], Settings(planner.error, 1, True), request.power) > planner.effect
        )
    return Planned(request, planner.effect, tuple(plans), cohort, is_hopeless)
