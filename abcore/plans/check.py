"""What the check on one's own data is told, beyond the plan."""

from dataclasses import dataclass

from abcore.plans import values as v
from abcore.plans.declare import Declared, option
from abcore.plans.values import Amount


def _lift(given: object) -> Amount:
    try:
        lift: Amount = v.amount(100, "10%")(given)
    except ValueError:
        lift = Amount(0)
    if not lift.is_percent:
        raise ValueError("a percentage between 0% and 100%, such as 10%")
    return lift


@dataclass(frozen=True, kw_only=True)
class CheckRequest(Declared):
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
