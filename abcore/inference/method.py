"""What every method says about itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from abcore import bounds
from abcore.base.arrays import Floats
from abcore.inference.settings import Settings
from abcore.inference.width import Width
from abcore.messages import Message, refusal, say
from abcore.sums.contrast import Contrast
from abcore.sums.looks import Looks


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
    def of(looks: Looks, *, averages_periods: bool) -> "Population":
        is_panel = looks.within is not None
        return Population(
            is_fixed_cohort=looks.is_fixed_cohort,
            is_panel=is_panel,
            is_ranked=bool(looks.ranks),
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
    judges_any_metric: ClassVar[bool] = False
    """It can judge guardrails too. Under other methods they get `spending`."""
    allows_changed_shares: ClassVar[bool] = False
    """It can compare within entry periods. The others need steady shares."""

    @abstractmethod
    def width(self, contrast: Contrast, settings: Settings) -> Width:
        """The half-width of the band at each look."""

    def widths(self, contrasts: Sequence[Contrast], settings: Settings) -> list[Width]:
        """Give the widths of several arms at the same looks, which a method may work out side by
        side.
        """
        return [self.width(each, settings) for each in contrasts]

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
