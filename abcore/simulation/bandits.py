"""The paper's policies on two arms: ETC, UCB, and their versions for users who stay (MM)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from abcore import bounds
from abcore.base.arrays import Floats
from abcore.bounds.policies import FORCED_PULLS
from abcore.messages import refusal
from abcore.plans.spec import Strategy
from abcore.simulation.outcomes import Cost
from abcore.simulation.worlds import Sampler

_MAX_STAYING_USERS = 20_000


@dataclass(frozen=True)
class Bandit:
    """A policy's constants, radii and bounds. `races` runs it."""

    sampler: Sampler
    strategy: Strategy
    alpha: float

    @property
    def is_etc(self) -> bool:
        return self.strategy.policy == "etc"

    @property
    def users_stay(self) -> bool:
        return not self.sampler.is_observed_once

    @property
    def exploration(self) -> float:
        return math.inf if self.is_etc else self.strategy.exploration or 2.0

    @property
    def name(self) -> str:
        suffix = "-MM" if self.users_stay else ""
        if self.is_etc:
            return f"ETC{suffix}"
        if math.isinf(self.exploration):
            return f"UCB{suffix} ∞ (ETC′)"
        return f"UCB{suffix} {self.exploration:g}"

    @property
    def sigmas(self) -> dict[str, float]:
        """These are the spreads, in the form that the policy's formulas take."""
        strategy = self.strategy
        between, within = self.sampler.assumed_sigmas(strategy.sigma_user, strategy.sigma_noise)
        if self.users_stay:
            return {"sigma_user": between, "sigma_noise": within}
        return {"sigma": math.hypot(between, within)}

    @cached_property
    def delta(self) -> float:
        if self.strategy.delta:
            return self.strategy.delta
        if not self.users_stay:
            return float(
                bounds.calibrate("corollary10" if self.is_etc else "theorem12", self.alpha)
            )
        statement = "proposition11" if self.is_etc else "theorem18"
        ratio = (self.sigmas["sigma_user"] / self.sigmas["sigma_noise"]) ** 2
        return float(bounds.calibrate(statement, self.alpha, variance_ratio=ratio))

    @cached_property
    def radii(self) -> Floats:
        """An arm's part of the half-width, by its pulls.

        ETC tests the difference at equal pulls, and each arm has half of that radius.
        """
        pulls = np.arange(1.0, self.sampler.world.periods + 1)
        if self.users_stay:
            radii = bounds.proposition11_radius(pulls, **self.sigmas, delta=self.delta)
            if self.is_etc:
                radii = radii * 0.5**0.5
        elif self.is_etc:
            radii = bounds.theorem13_radius(pulls, **self.sigmas, delta=self.delta) / 2
        else:
            radii = bounds.theorem12_radius(pulls, **self.sigmas, delta=self.delta)
        return np.concatenate([[np.nan], radii])

    def tests_at(self, time: int) -> bool:
        return time >= 2 * FORCED_PULLS and not (self.is_etc and time % 2)

    def alternates_at(self, time: int) -> bool:
        """Whether the pull after this one simply goes to the other arm."""
        return time < 2 * FORCED_PULLS or math.isinf(self.exploration)

    def check(self) -> None:
        strategy, world = self.strategy, self.sampler.world
        foreign = ["method", "horizon", "stratify", "futility", "estimate_sigmas"]
        if self.is_etc:
            foreign.append("exploration")
        for key in foreign:
            if getattr(strategy, key):
                raise refusal(
                    "bad_strategy.unused", option=f"strategy.{key}", policy=strategy.policy
                )
        if self.sampler.sums_periods:
            raise refusal("bad_strategy.totals")
        if self.sampler.is_fixed_cohort:
            raise refusal("bad_strategy.no_arrivals")
        if len(world.means) != 2 or world.users != 1:
            raise refusal("bad_strategy.two_arms")
        if self.users_stay and world.periods > _MAX_STAYING_USERS:
            raise refusal("bad_strategy.staying_users", limit=_MAX_STAYING_USERS)
        if not self.sigmas["sigma_noise" if self.users_stay else "sigma"]:
            raise refusal("bad_strategy.no_noise")
        if self.users_stay and not (self.is_etc or strategy.delta or self.sigmas["sigma_user"]):
            raise refusal("bad_strategy.alike_users")
        self.radii  # noqa: B018  A delta too large for the radius is refused here.

    def bound(self) -> Cost | None:
        """The theorem's, by inverting the radius."""
        gap, constants = self.sampler.gap, {**self.sigmas, "delta": self.delta}
        if not gap:
            return None
        if self.is_etc and self.users_stay:
            users = max(
                float(bounds.corollary17_users(gap, policy="etc", **constants)), FORCED_PULLS
            )
            return Cost(2 * users, gap * users)
        if self.is_etc:
            time, regret = bounds.theorem13_bound(gap, **constants)
        else:
            formula = bounds.theorem18_bound if self.users_stay else bounds.theorem12_bound
            time, regret = formula(gap, exploration=self.exploration, **constants)
        return Cost(float(time), float(regret))

    def asymptote(self) -> Cost | None:
        """Theorem 18's, as delta tends to 0. It is no bound."""
        gap, constants = self.sampler.gap, {**self.sigmas, "delta": self.delta}
        if not (gap and self.users_stay and self.sigmas["sigma_user"]) or self.delta > 1 / math.e:
            return None
        if self.is_etc:
            users = float(bounds.lemma16_asymptotic_users(gap, gamma=8, **constants))
            return Cost(2 * users, gap * users)
        time, regret = bounds.theorem18_asymptotic(gap, exploration=self.exploration, **constants)
        return Cost(float(time), float(regret))
