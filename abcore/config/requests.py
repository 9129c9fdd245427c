"""What a power analysis and an A/A test are told."""

from dataclasses import MISSING, dataclass

from abcore.config import values as v
from abcore.config.metric import BETTER, GOALS
from abcore.config.options import Declared, option
from abcore.config.values import Amount
from abcore.core.limits import MAX_ARMS

POPULATIONS = ("iid", "growing", "static")
MAX_DAYS = 365
_USUAL_DAYS = 28


def _baseline(given: object) -> float:
    typed = str(given).strip()
    value = v.number(example="0.1 or 10%")(typed.removesuffix("%"))
    return Amount(value, is_percent=typed.endswith("%")).size


@dataclass(frozen=True, kw_only=True)
class PowerRequest(Declared):
    """The traffic, the metric's level and spread, and the effect to find."""

    users: float = option(
        v.number(0, 1e10, strict=True),
        "Users",
        "New users a day in all variants, or the size of a fixed cohort.",
        default=MISSING,
        metavar="N",
    )
    effect: Amount = option(
        v.amount(1e6, "0.5 or 2%"),
        "Effect to detect",
        "A lift (2%) or an absolute amount (0.5).",
        default=MISSING,
        metavar="2%|0.5",
    )
    baseline: float | None = option(
        _baseline,
        "Baseline",
        "The control's mean; without standard deviations, a conversion rate such as 0.1 or 10%.",
        metavar="X",
    )
    population: str = option(
        POPULATIONS,
        "Population",
        "Users observed once, users who arrive and stay, or a fixed cohort.",
        default="iid",
    )
    sigma_user: float | None = option(
        v.number(0),
        "Standard deviation between users",
        "The spread of users' own means.",
        metavar="X",
    )
    sigma_noise: float | None = option(
        v.number(0),
        "Standard deviation within users",
        "A user's spread from day to day.",
        metavar="X",
    )
    goal: str = option(
        GOALS,
        "Goal",
        "Find a variant that is better by the effect; show that an equal variant is not worse by "
        "the effect; or measure to within the effect.",
        default=BETTER,
    )
    horizon: int | None = option(
        v.Whole(1, MAX_DAYS),
        "Planned days",
        "How long the test will run (default: as long as it needs, with methods compared at 28).",
        metavar="DAYS",
    )
    wait: int = option(
        v.Whole(0, MAX_DAYS - 1),
        "Days until a user counts",
        "For retention or complete windows: the days after the day of exposure until a user "
        "counts.",
        default=0,
        metavar="DAYS",
    )
    power: float = option(
        v.share(0.5, 0.99, example="0.8 or 80%"),
        "Power",
        "The wanted chance of finding the effect.",
        default=0.8,
        metavar="P",
    )
    alpha: float = option(
        v.share(1e-9, 0.5, strict=True, example="0.05 or 5%"),
        "Alpha",
        "The chance of a false verdict.",
        default=0.05,
        metavar="A",
    )
    arms: int = option(
        v.Whole(2, MAX_ARMS),
        "Variants",
        "How many variants, the control included.",
        default=2,
        metavar="K",
    )
    control_share: float | None = option(
        v.share(0, 1, strict=True, example="0.9 or 90%"),
        "Control's share",
        "The control's part of the users (default: even).",
        metavar="S",
    )

    @property
    def compared_days(self) -> int:
        """The methods are compared at this length."""
        return self.horizon or _USUAL_DAYS

    @property
    def absolute_effect(self) -> float:
        return self.effect.of(self.baseline or 0)


def _lift(given: object) -> Amount:
    try:
        lift: Amount = v.amount(100, "10%")(given)
    except ValueError:
        lift = Amount(0)
    if not lift.is_percent:
        raise ValueError("a percentage between 0% and 100%, such as 10%")
    return lift


@dataclass(frozen=True, kw_only=True)
class AATestRequest(Declared):
    """The number of re-splits that an A/A test makes, and the lift that it injects into them."""

    lift: Amount = option(
        _lift,
        "Lift to inject",
        "The improvement whose power is measured (default: 10%).",
        default=Amount(10, is_percent=True),
        metavar="10%",
    )
    runs: int = option(
        v.Whole(100, 5000),
        "Re-splits",
        "How many random splits (default: 1000).",
        default=1000,
        metavar="N",
    )
    seed: int = option(
        v.Whole(0, 2**53), "Seed", "The same seed gives the same splits.", default=0, metavar="N"
    )
