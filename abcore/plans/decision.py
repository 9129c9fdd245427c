"""The part of a plan that says how a verdict is reached."""

from dataclasses import dataclass

from abcore.plans import fixing
from abcore.plans import values as v
from abcore.plans.choices import DEFAULT_METHOD, METHODS
from abcore.plans.declare import LateChange, PlanPart, Stage, plan_option
from abcore.plans.limits import MAX_LOOKS


@dataclass(frozen=True, kw_only=True)
class DecisionPlan(PlanPart):
    """The method and its error. The sigmas, range and delta describe the primary metric."""

    method: str = plan_option(
        tuple(METHODS),
        "Method",
        "How the band is built.",
        default=DEFAULT_METHOD,
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    alpha: float = plan_option(
        v.share(1e-9, 1, strict=True, example="0.05 or 5%"),
        "Alpha",
        "The chance of a false verdict, over all looks and arms.",
        default=0.05,
        metavar="A",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    horizon: int | None = plan_option(
        v.Whole(1, MAX_LOOKS),
        "Planned length",
        "How many looks were planned (default: 28 days).",
        metavar="LOOKS",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    min_looks: int = plan_option(
        v.Whole(1, MAX_LOOKS),
        "Earliest verdict",
        "Hold back a verdict until this look.",
        default=1,
        metavar="N",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    futility: float | None = plan_option(
        v.share(0, 0.5, strict=True, example="1%"),
        "Give up below",
        "Stop as inconclusive once the chance of a winner by the planned end is under this, from "
        "a quarter of the plan on.",
        metavar="1%",
        stage=Stage.JUDGE,
        late=LateChange.HARMLESS,
    )
    typical_lift: float | None = plan_option(
        v.share(0, 10, strict=True, example="3%"),
        "Typical lift",
        "How far true lifts usually lie from zero. It sets the expected lift, and never decides.",
        metavar="3%",
        stage=Stage.JUDGE,
        late=LateChange.HARMLESS,
    )
    fixed: fixing.Fixed | None = plan_option(
        fixing.fixed,
        "Fixed in advance",
        "When the plan was fixed, and at which settings. The planner writes it.",
        in_files_only=True,
        stage=Stage.JUDGE,
        late=LateChange.HARMLESS,
    )
    sigma_user: float | None = plan_option(
        v.number(0),
        "Sigma between users",
        "For the paper's methods: the spread of users' own means.",
        metavar="X",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    sigma_noise: float | None = plan_option(
        v.number(0),
        "Sigma within users",
        "For the paper's methods: a user's spread between periods.",
        metavar="X",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    range: tuple[float, float] | None = plan_option(
        v.interval,
        "Value range",
        "For the paper's methods: limits of a user's value in a period.",
        metavar="LOW,HIGH",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )
    delta: float | None = plan_option(
        v.share(1e-100, 1, example="0.05 or 5%"),
        "Delta",
        "Run one of the paper's methods with this constant.",
        metavar="D",
        stage=Stage.JUDGE,
        late=LateChange.SUSPECT,
    )

    @property
    def has_one_sigma(self) -> bool:
        return (self.sigma_user is None) != (self.sigma_noise is None)
