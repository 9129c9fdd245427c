"""The planner: the users, days and smallest detectable effect of each method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from abcore.config.metric import BETTER, MEASURE, NO_WORSE
from abcore.config.requests import MAX_DAYS, PowerRequest
from abcore.core.arrays import Bools, Floats
from abcore.core.messages import refusal
from abcore.stats.method import Method, Settings
from abcore.stats.power import CohortSizes, Forecast, cohort_sizes, half_widths, variance_factor
from abcore.stats.products import MOST_LOOKS
from abcore.stats.registry import METHODS, applicable

_MOST_USERS = 1e13
_LENGTHS_CHARTED = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
"""The chart shows these multiples of the planned days."""


class Model(Protocol):
    """What a metric would do in a test: as a past log did, or as typed figures say."""

    def users_in(self, days: int) -> float:
        """Give the users of a test so long, for each user of the stated traffic."""

    def forecast(self, traffic: Floats, days: int, effect: float) -> Forecast:
        """Foresee a test with this traffic on each side, and this true effect."""


@dataclass(frozen=True)
class Stated:
    """Users who come steadily or all at once, with the level and sigmas that a request states."""

    request: PowerRequest

    @property
    def sigmas(self) -> tuple[float, float]:
        return self.request.sigma_user or 0.0, self.request.sigma_noise or 0.0

    @property
    def is_cohort(self) -> bool:
        return self.request.population == "static"

    @property
    def is_observed_once(self) -> bool:
        return self.request.population == "iid"

    @property
    def is_rate(self) -> bool:
        has_no_sigma = self.request.sigma_user is None and self.request.sigma_noise is None
        return has_no_sigma and self.is_observed_once

    def check(self) -> None:
        baseline, effect = self.request.baseline or 0, self.request.absolute_effect
        if self.is_rate and 2 <= baseline < 100:
            raise refusal("impossible_rate.percent", given=baseline)
        if self.is_rate and not 0 < baseline < 1 - effect * (self.request.goal == BETTER):
            raise refusal("impossible_rate")
        has_spread = any(self.sigmas) if self.is_observed_once else self.sigmas[1] > 0
        if not (self.is_rate or has_spread):
            raise refusal("no_spread")
        if not 1e-8 < effect / (max(self.sigmas) or 1) < 1e8:
            raise refusal("unlike_units")

    def users_in(self, days: int) -> float:
        return 1 if self.is_cohort else days

    def forecast(self, traffic: Floats, days: int, effect: float) -> Forecast:
        counted = np.maximum(np.arange(1, days + 1) - self.request.wait, 0)
        users = traffic[:, None] * (np.minimum(counted, 1) if self.is_cohort else counted)
        baseline = self.request.baseline or 0
        if self.is_rate:
            arm = min(baseline + effect, 1)
            return Forecast(users=users, between=(baseline * (1 - baseline), arm * (1 - arm)))
        between, within = np.square(self.sigmas)
        if not self.is_observed_once:  # The paper's model gives both arms the same sigmas.
            return Forecast(users=users, between=(between, between), within=within)
        variance = between + within
        factor = variance_factor(effect / abs(baseline)) if self.request.effect.is_percent else 1
        return Forecast(users=users, between=(variance, float(variance * factor)))

    def methods(self) -> list[Method]:
        days = max(self.request.compared_days, self.request.wait + 2)
        forecast = self.forecast(np.full(2, self.request.users), days, 0)
        return applicable(forecast.population, _settings(self.request, days))

    def cohort_sizes(self) -> CohortSizes | None:
        """Either side may be the worse, so the regret is that of the larger."""
        if not self.is_cohort:
            return None
        request, users = self.request, self.request.users * _shares(self.request)
        settings = _settings(request, request.compared_days)
        gap, worse = request.absolute_effect, int(users.argmax())
        return cohort_sizes(gap, users, self.sigmas, settings, worse=worse)

    def is_hopeless(self) -> bool:
        """Whether a cohort is too small even for one look, after time has removed all the noise."""
        if not self.is_cohort:
            return False
        spread = max(self.sigmas[0], 1e-6 * self.sigmas[1])
        once = replace(self.request, population="iid", sigma_user=spread, sigma_noise=0, wait=0)
        best_case = Design(request=once, method=METHODS["spending"], primary=Stated(once))
        return bool(best_case.power_by_day(1, is_single_look=True)[-1] < once.power)


@dataclass(frozen=True, kw_only=True)
class Guardrail:
    model: Model
    margin: float
    harm: float
    """The margin as a lift, with the sign of harm. It is 0 for an absolute margin."""
    mix: tuple[float, ...]
    """This says how its errors go with those of the primary metric and the earlier guardrails."""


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


def _shares(request: PowerRequest) -> Floats:
    control = request.control_share or 1 / request.arms
    return np.array([control, (1 - control) / (request.arms - 1)])


def _settings(request: PowerRequest, days: int) -> Settings:
    return Settings(error=request.alpha / (request.arms - 1), horizon=days)


@dataclass(frozen=True, kw_only=True)
class Design:
    """A test under one method. It succeeds on a day when the goal is met and no guardrail is open.

    The guardrails are taken to be unharmed.
    """

    request: PowerRequest
    method: Method
    primary: Model
    guardrails: Sequence[Guardrail] = ()
    first_day: int = 1
    """No verdict comes before this day."""
    sign: int = 1
    """A difference in the primary metric times this is a gain."""
    accrues: bool = True
    """Such a metric is not called no worse before the planned end."""

    def planned(self) -> MethodPower:
        horizon = self.request.compared_days
        lengths = {min(max(round(horizon * part), 1), MAX_DAYS) for part in _LENGTHS_CHARTED}
        effects = {days: self._detectable_in(days) for days in sorted(lengths)}
        effects = {days: effect for days, effect in effects.items() if np.isfinite(effect)}
        return MethodPower(
            method=self.method,
            users=self._users_needed(),
            days=self.days_needed(),
            detectable_effect=effects.get(horizon),
            power_by_day=self.power_by_day(horizon),
            effect_by_days=effects,
        )

    def power_by_day(self, days: int, *, is_single_look: bool = False) -> Floats:
        effect = self.request.absolute_effect
        settings = replace(_settings(self.request, days), is_single_look=is_single_look)
        is_shown = self._effects_needed(self.request.users, settings, effect) < effect
        power: Floats = np.logical_or.accumulate(is_shown).mean(1)
        return power

    def days_needed(self) -> int | None:
        def is_enough(days: int) -> bool:
            return bool(self.power_by_day(days)[-1] >= self.request.power)

        too_few, enough = 0, self.request.compared_days
        while not is_enough(enough):
            if enough == MAX_DAYS:
                return None
            # The default band is wider past its last joint look, so that length is tried too.
            most = MOST_LOOKS if enough < MOST_LOOKS else MAX_DAYS
            too_few, enough = enough, min(3 * enough, most)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if is_enough(middle):
                enough = middle
            else:
                too_few = middle
        return enough

    def _effects_needed(self, traffic: float, settings: Settings, near: float) -> Floats:
        """For each day and path, give the smallest effect with which the test succeeds on that day.

        Where the goal is not a better arm, that is the smallest margin, or the band's half-width.
        """
        goal, days, by_side = self.request.goal, settings.horizon, traffic * _shares(self.request)
        forecast = self.primary.forecast(by_side, days, near if goal == BETTER else 0)
        if not forecast.users.any():
            return np.full((days, 1), np.inf)
        needed = half_widths(forecast, self.method, settings)
        if goal != MEASURE:
            needed = needed - forecast.errors()
            if goal == NO_WORSE and self.request.effect.is_percent:
                needed *= self._for_a_lift(-self.sign * self.request.effect.size)
            for guardrail in self.guardrails:
                needed = np.where(self._is_safe(guardrail, by_side, settings), needed, np.inf)
        waits = goal == MEASURE or (goal == NO_WORSE and self.accrues)
        needed[: max(days if waits else 1, self.first_day) - 1] = np.inf
        return needed

    def _is_safe(self, guardrail: Guardrail, by_side: Floats, settings: Settings) -> Bools:
        forecast = guardrail.model.forecast(by_side, settings.horizon, 0)
        if not forecast.users.any():
            return np.zeros((settings.horizon, 1), bool)
        method = self.method if self.method.suits_any_metric else METHODS["spending"]
        needed = half_widths(forecast, method, settings) - forecast.errors(guardrail.mix)
        return needed * self._for_a_lift(guardrail.harm) < guardrail.margin

    def _for_a_lift(self, harm: float) -> float:
        """A margin that is a lift scales the control's error, and so the difference's."""
        control, arm = 1 / _shares(self.request)
        return float(np.sqrt((control * (1 + harm) ** 2 + arm) / (control + arm)))

    def _detectable(self, traffic: float, days: int, near: float) -> float:
        by_path = self._effects_needed(traffic, _settings(self.request, days), near).min(0)
        return float(np.quantile(by_path, self.request.power, method="higher"))

    def _detectable_in(self, days: int) -> float:
        effect = self.request.absolute_effect
        for _ in range(3):  # The arm's variance moves with the effect.
            effect = self._detectable(self.request.users, days, effect)
            if not np.isfinite(effect):
                break
        return effect

    def _users_needed(self) -> int | None:
        """The detectable effect falls nearly as 1 / sqrt(users), which makes each guess good."""
        days, effect = self.request.compared_days, self.request.absolute_effect
        for_each = self.primary.users_in(days)
        too_few, enough, total = 0.0, _MOST_USERS, self.request.users * for_each
        for _ in range(60 if total else 0):
            ratio = self._detectable(total / for_each, days, effect) / effect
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
