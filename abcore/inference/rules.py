"""The stopping rules, for every look at once. Real logs and simulated runs both decide here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from abcore.base.arrays import Bools, Floats, Ints
from abcore.inference.bands import Band
from abcore.plans.metric import Metric


class Ruling(IntEnum):
    CONTINUE = 0
    SHIP = 1
    KEEP_CONTROL = 2
    NO_DIFFERENCE = 3


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Where one metric's bands lie.

    Each array is shaped (compared arms, ..., looks).

    An absent band lies nowhere.
    """

    has_band: Bools
    gain: Floats
    better: Bools
    worse: Bools
    inside: Bools
    """Wholly within the margin, on both sides."""
    outside: Bools
    safe: Bools
    """Wholly on the good side of the margin of harm."""
    broken: Bools


def standing(bands: Iterable[Band], metric: Metric) -> Standing:
    bands = list(bands)
    low, high = _as_gains([(band.low, band.high) for band in bands], metric.sign)
    least, most = _as_gains([band.against(metric.margin) for band in bands], metric.sign)
    widest = [(band.for_harm or band).against(metric.margin) for band in bands]
    margin = metric.margin.size if metric.margin else np.nan
    safe, broken = least > -margin, _as_gains(widest, metric.sign)[1] < -margin
    return Standing(
        has_band=np.stack([band.closed == 0 for band in bands]),
        gain=metric.sign * np.stack([band.estimate for band in bands]),
        better=low > 0,
        worse=high < 0,
        inside=safe & (most < margin),
        outside=broken | (least > margin),
        safe=safe,
        broken=broken,
    )


def _as_gains(ends: Sequence[tuple[Floats, Floats]], sign: int) -> tuple[Floats, Floats]:
    """The least and the most that each arm gains."""
    low = np.stack([low for low, _ in ends])
    high = np.stack([high for _, high in ends])
    return (low, high) if sign > 0 else (-high, -low)


@dataclass(frozen=True, kw_only=True)
class Earliest:
    """The first looks at which the plan allows a ruling."""

    any_ruling: int = 1
    no_difference: int = 1


@dataclass(frozen=True, kw_only=True)
class Rulings:
    """What each look would decide by itself."""

    ruling: Ints
    best: Ints
    """Where the ruling is SHIP, this is the winner's place among the compared arms."""
    can_ship: Bools


def rulings(primary: Standing, guardrails: Sequence[Standing], earliest: Earliest) -> Rulings:
    can_ship, is_out = primary.better, primary.worse
    for guardrail in guardrails:
        can_ship = can_ship & guardrail.safe
        is_out = is_out | guardrail.broken
    look = np.arange(1, can_ship.shape[-1] + 1)
    holds = {
        Ruling.SHIP: can_ship.any(0),
        Ruling.KEEP_CONTROL: is_out.all(0),
        Ruling.NO_DIFFERENCE: (is_out | primary.inside).all(0) & (look >= earliest.no_difference),
    }
    ruling = np.select(list(holds.values()), [int(each) for each in holds], int(Ruling.CONTINUE))
    return Rulings(
        ruling=np.where(look >= earliest.any_ruling, ruling, int(Ruling.CONTINUE)),
        best=np.where(can_ship, primary.gain, -np.inf).argmax(0),
        can_ship=can_ship,
    )
