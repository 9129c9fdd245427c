"""One run of a bandit policy, kept step by step so that it can be watched."""

from dataclasses import dataclass

import numpy as np

from abcore.base.arrays import Floats, Ints
from abcore.base.timeline import Timeline
from abcore.inference.bands import Band
from abcore.inference.decision import Decision, decide
from abcore.inference.rules import Earliest, standing
from abcore.inference.width import Closed, Width
from abcore.plans.metric import Metric
from abcore.simulation.bandits import Bandit
from abcore.simulation.races import run_bandit
from abcore.sums.contrast import Contrast

_MOST_LOOKS_DRAWN = 300


@dataclass(frozen=True, kw_only=True)
class BanditRun:
    """Thinned to a few hundred looks, the last of which is the run's last step."""

    bandit: Bandit
    band: Band
    timeline: Timeline
    decision: Decision

    def regret(self, look: int) -> float:
        return float(self.bandit.sampler.costs @ self.band.contrast.users[:, look - 1])


def bandit_run(bandit: Bandit, seed: int) -> BanditRun:
    steps: list[tuple[int, int, float, float]] = []
    run_bandit(bandit, np.random.default_rng([seed, 2**32]), 1, lambda *state: steps.append(state))
    stride = -(-len(steps) // _MOST_LOOKS_DRAWN)
    if bandit.is_etc:  # It tests only at even steps.
        stride += stride % 2
    times = np.arange(len(steps), 0, -stride)[::-1]
    pulls, means = np.array(steps)[times - 1].T.reshape(2, 2, -1)
    band = _band(bandit, times, pulls, means)
    count = len(times)
    decision = decide(
        [1], standing([band], Metric()), [], Earliest(), ended=count, last_planned=count
    )
    timeline = Timeline("user" if bandit.users_stay else "pull", int(times[0]), count, step=stride)
    return BanditRun(bandit=bandit, band=band, timeline=timeline, decision=decision)


def _band(bandit: Bandit, times: Ints, pulls: Floats, means: Floats) -> Band:
    unknown = np.full(pulls.shape, np.nan)
    contrast = Contrast(
        users=pulls,
        nonzero=pulls,
        mean=np.where(pulls > 0, means, np.nan),
        squares=unknown,
        cross=unknown,
        is_observed_once=np.ones(len(times), bool),
    )
    radii = bandit.radii[pulls.astype(int)]
    closed = np.where([bandit.tests_at(time) for time in times], Closed.OPEN, Closed.FEW_USERS)
    width = Width(half=radii.sum(0), arm_halves=radii, closed=closed, is_finite_sample=True)
    return Band(contrast, width)
