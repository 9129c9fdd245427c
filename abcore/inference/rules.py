"""The stopping rules, for every look at once. Real logs and simulated runs both decide here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from abcore.arrays import Bools, Floats, Ints
from abcore.inference.bands import Band
from abcore.options import Measurement, Options

CONTINUE, SHIP, KEEP_CONTROL, NO_DIFFERENCE = range(4)
OUTCOMES = ("continue", "ship", "keep_control", "no_difference")
_STILL_ACCRUING = ("total", "conversion")


@dataclass(frozen=True)
class Standing:
    """Where one metric's bands lie, shaped (arms but the control, ..., looks). An absent band lies nowhere."""

    gain: Floats
    better: Bools
    worse: Bools
    inside: Bools
    outside: Bools
    safe: Bools
    """Wholly on the good side of the margin of harm."""
    broken: Bools


def standing(bands: Mapping[int, Band], measurement: Measurement) -> Standing:
    sign, margin = -1 if measurement.lower_is_better else 1, measurement.margin

    def gains(ends: list[tuple[Floats, Floats]]) -> Floats:
        return (sign * np.stack([np.stack(each) for each in ends], axis=1))[::sign]

    low, high = gains([(band.low, band.high) for band in bands.values()])
    least, most = gains([band.against(margin) for band in bands.values()]) if margin else (low, high)
    size = margin.size if margin else np.nan
    gain = sign * np.stack([band.estimate for band in bands.values()])
    safe, broken = least > -size, most < -size
    return Standing(gain, low > 0, high < 0, safe & (most < size), broken | (least > size), safe, broken)


@dataclass(frozen=True)
class Rulings:
    """What each look would decide by itself."""

    outcome: Ints
    best: Ints
    """Under SHIP, the winner's place among the compared arms."""
    can_ship: Bools


def rulings(primary: Standing, guardrails: Sequence[Standing], options: Options, metric: str, horizon: int) -> Rulings:
    can_ship, is_out = primary.better, primary.worse
    for guardrail in guardrails:
        can_ship, is_out = can_ship & guardrail.safe, is_out | guardrail.broken
    look = np.arange(1, can_ship.shape[-1] + 1)
    is_level = (is_out | primary.inside).all(0) & (look >= (horizon if metric in _STILL_ACCRUING else 1))
    outcome = np.select([can_ship.any(0), is_out.all(0), is_level], [SHIP, KEEP_CONTROL, NO_DIFFERENCE], CONTINUE)
    best = np.where(can_ship, primary.gain, -np.inf).argmax(0)
    return Rulings(np.where(look >= options.min_looks, outcome, CONTINUE), best, can_ship)


def first_true(flags: ArrayLike) -> Ints:
    """The index of the first look at which something holds, or -1."""
    holds = np.asarray(flags)
    return np.where(holds.any(-1), holds.argmax(-1), -1) if holds.shape[-1] else np.full(holds.shape[:-1], -1)


def first_ruling(ruled: Rulings) -> tuple[Ints, Ints, Ints]:
    """For each run: the index of the deciding look (-1 for none), its outcome, and the winner's place."""
    index = first_true(ruled.outcome != CONTINUE)
    outcome, best = (np.take_along_axis(each, index[..., None], -1)[..., 0] for each in (ruled.outcome, ruled.best))
    return index, outcome, best
