"""What a method is: the settings that it takes, and the width that it gives a band."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

import numpy as np

from abcore import bounds
from abcore.config.parts import InferencePlan
from abcore.core.arrays import Bools, Floats, Ints
from abcore.core.messages import Message, refusal, say
from abcore.core.timeline import Timeline
from abcore.stats.contrast import Contrast
from abcore.stats.quantiles import Ranked
from abcore.stats.sufficient import Statistics

# A plan, worked out into the numbers that a method uses.


@dataclass(frozen=True, kw_only=True)
class Settings:
    error: float
    """The two-sided error that one comparison may spend."""
    horizon: int
    is_single_look: bool = False
    sigmas: tuple[float, float] | None = None
    """Between and within users, where they are known rather than estimated."""
    sigma_once: float | None = None
    """The known spread of a user who is observed once."""
    delta: float | None = None


def settings_for(
    inference: InferencePlan, timeline: Timeline, *, arms: int, takes_one_sigma: bool
) -> Settings:
    """Alpha is shared between the arms that are compared with the control."""
    if inference.has_one_sigma and not takes_one_sigma:
        raise refusal("one_sigma")
    sigmas, sigma_once = _known_spreads(inference)
    planned = inference.horizon or timeline.default_horizon
    return Settings(
        error=inference.alpha / (arms - 1),
        horizon=1 if timeline.is_single_look else planned,
        is_single_look=timeline.is_single_look,
        sigmas=sigmas,
        sigma_once=sigma_once,
        delta=inference.delta,
    )


def _known_spreads(inference: InferencePlan) -> tuple[tuple[float, float] | None, float | None]:
    if inference.sigma_user is not None or inference.sigma_noise is not None:
        between, within = inference.sigma_user or 0.0, inference.sigma_noise or 0.0
        whole = (between**2 + within**2) ** 0.5
        if not whole:
            raise refusal("zero_sigmas")
        return (between, within), whole
    if inference.range:
        half_range = (inference.range[1] - inference.range[0]) / 2
        return (half_range, half_range), half_range
    return None, None


# A band's half-width, and the reasons why a look may have none.

MIN_USERS = 20
MIN_NONZERO = 10


class Closed(IntEnum):
    OPEN = 0
    EMPTY_ARM = 1
    ZERO_DENOMINATOR = 2
    FEW_USERS = 3
    FEW_NONZERO = 4
    NO_VARIATION = 5
    NOT_HORIZON = 6
    NO_NOISE = 7
    NO_SHARED_PERIOD = 8
    FEW_BEYOND = 9


@dataclass(frozen=True, kw_only=True)
class Width:
    half: Floats
    arm_halves: Floats
    """Each arm's own half-width, shaped (2, ..., looks)."""
    closed: Ints
    is_finite_sample: bool = False
    sides: Floats | None = None
    """If the arms' intervals are lopsided, this is how far each goes down, and then how far up."""
    has_ties: Bools | bool = False
    """This tells at each look whether those intervals are of values that come in a few steps."""
    multiplier: Floats | float | None = None
    """If the width is a number of estimated standard errors, this is that number."""


def closed_looks(contrast: Contrast, *, estimated: bool = True) -> Ints:
    """The first `Closed` reason that holds at each look. A known spread needs fewer data."""
    fewest_users = contrast.users.min(0)
    reasons = {
        Closed.EMPTY_ARM: contrast.observed.users.min(0) == 0,
        Closed.NO_SHARED_PERIOD: fewest_users == 0,
        Closed.ZERO_DENOMINATOR: np.isnan(contrast.estimate),
        Closed.FEW_USERS: estimated & (fewest_users < MIN_USERS),
        Closed.FEW_NONZERO: estimated & (contrast.nonzero.sum(0) < MIN_NONZERO),
        Closed.NO_VARIATION: estimated & ~(contrast.variance > 0),
    }
    if isinstance(contrast, Ranked):  # Tied values are no obstacle to ranks.
        del reasons[Closed.NO_VARIATION]
        reasons[Closed.FEW_BEYOND] = contrast.has_few_beyond
    return np.select(list(reasons.values()), [int(reason) for reason in reasons], 0)


def in_standard_errors(contrast: Contrast, multiplier: Floats | float) -> Width:
    """So many estimated standard errors at each look."""
    if isinstance(contrast, Ranked):
        return _by_ranks(contrast, multiplier)
    return Width(
        half=multiplier * np.sqrt(contrast.variance),
        arm_halves=multiplier * np.sqrt(contrast.mean_variance),
        closed=closed_looks(contrast),
        multiplier=multiplier,
    )


def _by_ranks(contrast: Ranked, multiplier: Floats | float) -> Width:
    sides, closed = contrast.reach(multiplier), closed_looks(contrast)
    has_run_out = (closed == 0) & np.isnan(sides).any((0, 1))
    return Width(
        half=np.mean(distances(sides, contrast.has_ties), axis=0),
        arm_halves=sides.mean(0),
        closed=np.where(has_run_out, int(Closed.FEW_BEYOND), closed),
        sides=sides,
        has_ties=contrast.has_ties,
        multiplier=multiplier,
    )


def distances(sides: Floats, has_ties: Bools | bool) -> tuple[Floats, Floats]:
    """Give a difference's distances down and up from the arms' own, by Zou and Donner's MOVER.

    MOVER takes the root of the sum of squares, which suits errors of any size. With ties, both arms
    are often off by one whole step at once, so the two distances are added.
    """
    (control_down, arm_down), (control_up, arm_up) = sides

    def combined(one: Floats, other: Floats) -> Floats:
        return np.where(has_ties, one + other, np.hypot(one, other))

    return combined(arm_down, control_up), combined(arm_up, control_down)


# What every method says about itself.


@dataclass(frozen=True, kw_only=True)
class Population:
    """The shape of the data, as far as methods' assumptions go."""

    is_fixed_cohort: bool = False
    is_panel: bool = False
    """Each user has one value in each period, as in the paper."""
    has_period_means: bool = False
    """A user's value is the mean of those."""
    is_ranked: bool = False
    """The estimate is a quantile."""

    @staticmethod
    def of(statistics: Statistics, *, averages_periods: bool) -> "Population":
        is_panel = statistics.within is not None
        return Population(
            is_fixed_cohort=statistics.is_fixed_cohort,
            is_panel=is_panel,
            is_ranked=bool(statistics.ranks),
            has_period_means=is_panel and averages_periods,
        )


@dataclass(frozen=True)
class Method(ABC):
    """Other code asks a method what it needs and allows, and never what it is called."""

    name: str
    title: ClassVar[str]
    source: ClassVar[str]
    """The result that it rests on."""
    statement: ClassVar[str | None] = None
    """For the paper's methods, which take sigmas and delta: its name in `bounds.calibrate`."""
    paper_rank: ClassVar[int] = 0
    """Among the paper's methods that apply, those of the highest rank are its test for the design.
    """
    needs_fixed_cohort: ClassVar[bool] = False
    needs_period_means: ClassVar[bool] = False
    uses_horizon: ClassVar[bool] = False
    only_at_horizon: ClassVar[bool] = False
    assumes_one_observation: ClassVar[bool] = False
    """It is proved only for users whose values never change."""
    takes_one_sigma: ClassVar[bool] = False
    """It uses a user's whole spread, so either sigma may be given alone."""
    suits_any_metric: ClassVar[bool] = False
    """It can evaluate guardrails too. Under other methods they get `spending`."""
    allows_ramps: ClassVar[bool] = False
    """It can compare within entry periods. The others need steady shares."""

    @property
    def needs_users_to_stay(self) -> bool:
        """Whether it assumes the paper's model, in which a user has a value in every period."""
        return self.needs_fixed_cohort or self.needs_period_means

    @abstractmethod
    def width(self, contrast: Contrast, settings: Settings) -> Width:
        """The half-width of the band at each look."""

    def widths(self, contrasts: Sequence[Contrast], settings: Sequence[Settings]) -> list[Width]:
        """Give the widths of several arms at the same looks, which a method may work out side by
        side. Their settings differ at most in the error.
        """
        return list(map(self.width, contrasts, settings))

    def obstacle(self, population: Population, settings: Settings) -> Message | None:
        """Why the data break the method's assumptions, with the remedy."""
        if self.statement and population.is_ranked:
            return say("unfit_method.ranked")
        if self.needs_fixed_cohort and not population.is_fixed_cohort:
            return say("unfit_method.arrivals")
        if self.needs_fixed_cohort and not population.is_panel:
            return say("unfit_method.no_panel")
        if self.needs_period_means and not population.has_period_means:
            return say("unfit_method.no_period_means")
        return None

    def floor(self, contrast: Contrast, settings: Settings) -> Floats | None:
        """For a fixed cohort, the half-width per period that no amount of time removes, if the
        method has its own."""
        return None

    def sure_by(self, gap: float, users: Floats, settings: Settings) -> float | None:
        """The period by which a theorem promises that two arms of these sizes show the gap."""
        return None

    def require(self, population: Population, settings: Settings) -> None:
        if why := self.obstacle(population, settings):
            raise refusal(
                "unfit_method", option="method", method=self.name, source=self.source, why=why
            )
        if settings.delta and not self.statement:
            raise refusal("delta_unused", method=self.name)

    def delta(self, settings: Settings) -> float:
        """Give the paper's constant: the one in the plan, or else the one that spends the error."""
        assert self.statement
        return settings.delta or float(bounds.calibrate(self.statement, settings.error))
