"""A band's half-width, and the reasons why a look may have none."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from abcore.base.arrays import Bools, Floats, Ints
from abcore.sums.contrast import Contrast
from abcore.sums.ranks import Ranked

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
