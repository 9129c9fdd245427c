"""Lindon and Malek's anytime-valid test of how users are split between arms."""

from dataclasses import dataclass

import numpy as np
import scipy

from abcore.base.arrays import Bools, Floats, first_true
from abcore.shares.arrivals import Arrivals
from abcore.shares.schedule import Schedule, Stretch

FAILS_ABOVE = 1000
_PRIOR_USERS = 100
_FEW_STRAYS = 20
_SMALL_SHARE_OF_STRAYS = 0.01


def log_bayes_factor(entered: Floats, shares: Floats) -> Floats:
    """Evidence against the planned shares, from users shaped (arms, ..., looks)."""
    log_gamma = scipy.special.gammaln
    shares = shares.reshape(-1, *[1] * (entered.ndim - 1))
    prior = _PRIOR_USERS * shares
    by_arm = log_gamma(prior + entered) - log_gamma(prior) - entered * np.log(shares)
    normaliser = log_gamma(_PRIOR_USERS) - log_gamma(_PRIOR_USERS + entered.sum(0))
    evidence: Floats = by_arm.sum(0) + normaliser
    return evidence


def _fails(entered: Floats, shares: Floats, tests: int) -> Bools:
    """An arm that was to get nobody may have a few testers, or users of an old app version."""
    is_open = shares > 0
    strays = entered[~is_open].sum(0)
    has_strays = (strays >= _FEW_STRAYS) & (strays > _SMALL_SHARE_OF_STRAYS * entered.sum(0))
    evidence = log_bayes_factor(entered[is_open], shares[is_open])
    fails: Bools = has_strays | (evidence > np.log(FAILS_ABOVE * tests))
    return fails


def failing_look(entered: Floats, shares: Floats, tests: int = 1) -> int | None:
    """The first look at which the split fails. The bar is higher for one of several tests."""
    return int(first_true(_fails(entered, shares, tests))) + 1 or None


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """Users of one stretch of a schedule who are not split as planned."""

    look: int
    start: int
    """The stretch with the mismatch starts at this time, in ticks."""
    users: Floats
    planned: Floats


def first_mismatch(arrivals: Arrivals, schedule: Schedule) -> Mismatch | None:
    """Each stretch is tested by itself, against the nearest shares that the plan allows."""
    stretches = list(schedule.stretches(arrivals))
    tests = 2 * len(schedule.starts) + 1
    return next(filter(None, (_mismatch(arrivals, each, tests) for each in stretches)), None)


def _mismatch(arrivals: Arrivals, stretch: Stretch, tests: int) -> Mismatch | None:
    look = arrivals.look[stretch.slots]
    ends_a_look = np.diff(look, append=look[-1] + 1) > 0
    so_far = arrivals.counts[:, stretch.slots].cumsum(1)[:, ends_a_look]
    likelihood = np.log(np.maximum(stretch.candidates, 1e-12)) @ so_far
    for at, nearest in enumerate(stretch.candidates[likelihood.argmax(0)]):
        if _fails(so_far[:, at, None], nearest, tests)[0]:
            return Mismatch(
                look=int(look[ends_a_look][at]) + 1,
                start=int(arrivals.starts[stretch.slots[0]]),
                users=so_far[:, at],
                planned=nearest,
            )
    return None
