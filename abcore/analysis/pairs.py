"""The arms other than the control, against each other, in the primary metric."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from abcore.analysis.scoring import Scored
from abcore.inference.bands import Band
from abcore.inference.rules import standing
from abcore.plans.limits import MAX_ARMS_IN_PAIRS


@dataclass(frozen=True, kw_only=True)
class Pair:
    base: int
    """It stands where the control does in any other comparison."""
    arm: int
    scored: Scored

    @cached_property
    def band(self) -> Band:
        """Alpha is shared between all the pairs."""
        scorer, others = self.scored.scorer, self.scored.looks.arms - 1
        settings = replace(scorer.settings, error=scorer.decision.alpha / math.comb(others, 2))
        contrast = scorer.kind.contrast(self.scored.looks, self.base, self.arm)
        return Band(contrast, scorer.method.width(contrast, settings))

    def winner(self, look: int) -> int | None:
        found = standing([self.band], self.scored.metric)
        if found.better[0, look - 1]:
            return self.arm
        return self.base if found.worse[0, look - 1] else None


def pairs_of(scored: Scored) -> list[Pair]:
    """List the pairs in the order of their labels. There are none past `MAX_ARMS_IN_PAIRS` arms."""
    if scored.looks.arms > MAX_ARMS_IN_PAIRS:
        return []
    others = (arm for arm in range(scored.looks.arms) if arm != scored.control)
    return [Pair(base=base, arm=arm, scored=scored) for base, arm in combinations(others, 2)]
