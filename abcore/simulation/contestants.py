"""A spec's strategies, ready to run. One that cannot, or would take too long, is refused first."""

import re
from collections.abc import Sequence
from dataclasses import replace

from abcore.messages import InputError, Message, refusal
from abcore.plans.spec import Spec
from abcore.simulation.bandits import Bandit
from abcore.simulation.splits import Split
from abcore.simulation.worlds import Sampler, require_not_tiny

Contestant = Split | Bandit
_MAX_VALUES = 6e9
_VALUES_PER_BAND = 150
"""Judging one look of one run takes as long as drawing this many values."""
_VALUES_PER_STEP = 6
"""The same for one value, or one sum, where entry periods are kept apart."""
_BOUND_TO_MEAN = 4
"""The theorems' times are at least this many times the mean."""


def contestants(spec: Spec) -> list[Contestant]:
    sampler = Sampler(spec.world)
    found = []
    for place, strategy in enumerate(spec.strategy, 1):
        kind = Split if strategy.policy == "split" else Bandit
        found.append(kind(sampler, strategy, spec.alpha))
        try:
            require_not_tiny("strategy.sigma_user", strategy.sigma_user or 0)
            require_not_tiny("strategy.sigma_noise", strategy.sigma_noise or 0)
            found[-1].check()
        except InputError as error:
            raise refusal("in_strategy", place=place, fault=_of_a_strategy(error.said)) from None
    values = spec.runs * work_per_run(found, only_as_asked=True)
    if values > _MAX_VALUES:
        fitting = int(spec.runs * _MAX_VALUES / values)
        raise refusal(
            "too_much_work", values=f"{values:.1e}", limit=f"{_MAX_VALUES:.0e}", runs=fitting
        )
    return found


def _of_a_strategy(fault: Message) -> Message:
    """A plan's options, as a method names them, are the strategy's keys here."""
    return replace(fault, sentence=re.sub(r"\{@(?=\w+[:}])", "{@strategy.", fault.sentence))


def work_per_run(found: Sequence[Contestant], *, only_as_asked: bool = False) -> float:
    """Count the values that one run draws.

    Fixed splits share their data.

    `only_as_asked` leaves out what a default adds, for which no spec is refused.
    """
    sampler = found[0].sampler
    work = sum(_bandit_values(each) for each in found if isinstance(each, Bandit))
    if splits := sum(isinstance(each, Split) for each in found):
        work += sampler.values_in_a_run + splits * sampler.users_by_look.size * _VALUES_PER_BAND
    apart = [each for each in found if isinstance(each, Split) and each.keeps_periods_apart]
    if any(each.must_keep_periods_apart or not only_as_asked for each in apart):
        cells = sampler.users_by_look.size * sampler.world.periods
        work += _VALUES_PER_STEP * (sampler.values_in_a_run + 2 * splits * cells)
    return work


def _bandit_values(bandit: Bandit) -> float:
    time = float(bandit.sampler.world.periods)
    if bound := bandit.bound():
        time = min(time, bound.time / _BOUND_TO_MEAN)
    return time * (time + 1) / 2 if bandit.users_stay else 2 * time
