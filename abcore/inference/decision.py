"""One experiment's decision: the first ruling, and what later looks made of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from abcore.inference import rules
from abcore.inference.bands import Band
from abcore.inference.rules import Standing
from abcore.options import Options


@dataclass(frozen=True)
class Decision:
    outcome: str
    look: int | None = None
    arm: int | None = None
    still_supported: bool | None = None
    cause: Literal["sample_ratio", "reversal", ""] = ""
    """Why the outcome is check_data."""
    withdrawn: int | None = None
    """The look of an earlier decision that later bands overturned."""


def decide(
    bands: Mapping[int, Band],
    guardrails: Sequence[Standing],
    options: Options,
    *,
    horizon: int,
    ended: int,
    last_planned: int | None,
    split_failed: int | None = None,
) -> Decision:
    """Only the first `ended` looks count. With no ruling by `last_planned`, the experiment is inconclusive."""
    if split_failed:
        return Decision("check_data", split_failed, still_supported=True, cause="sample_ratio")
    arms, primary = list(bands), rules.standing(bands, options)
    ruled = rules.rulings(primary, guardrails, options, bands[arms[0]].pair.metric, horizon)
    has_band = np.any([band.closed[:ended] == 0 for band in bands.values()], axis=0)
    start, withdrawn = 0, None
    while (found := int(rules.first_true(ruled.outcome[start:ended] != rules.CONTINUE))) >= 0:
        at = start + found
        outcome, later = int(ruled.outcome[at]), slice(at + 1, ended)
        now = int(np.flatnonzero(has_band).max(initial=at))
        if outcome == rules.NO_DIFFERENCE:
            left = int(rules.first_true(primary.outside[primary.inside[:, at], later].any(0)))
            if left >= 0:
                start, withdrawn = at + 1 + left, at + 1
                continue
            holds = bool((primary.inside | primary.worse)[:, now][primary.inside[:, at]].all())
            return Decision("no_difference", at + 1, still_supported=holds, withdrawn=withdrawn)
        if outcome == rules.SHIP:
            best = int(ruled.best[at])
            arm, holds, opposite = arms[best], bool(ruled.can_ship[best, now]), primary.worse[best, later]
        else:
            arm, holds = None, bool(ruled.outcome[now] == outcome)
            opposite = np.asarray(primary.better[primary.worse[:, at], later].any(0))
        if opposite.any():
            return Decision("check_data", at + 2 + int(opposite.argmax()), arm, True, "reversal", at + 1)
        return Decision(rules.OUTCOMES[outcome], at + 1, arm, holds, withdrawn=withdrawn)
    if last_planned and ended >= (due := max(last_planned, options.min_looks)):
        return Decision("inconclusive", due, still_supported=True, withdrawn=withdrawn)
    return Decision("continue", withdrawn=withdrawn)
