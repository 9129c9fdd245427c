"""Lindon and Malek's anytime-valid test of how users are split between arms."""

import numpy as np
import scipy

from abcore.arrays import Floats
from abcore.inference.rules import first_true

FAILS_ABOVE = 1000
_PRIOR_USERS = 100


def log_bayes_factor(entered: Floats, shares: Floats) -> Floats:
    """Evidence against the planned shares, from users shaped (arms, ..., looks)."""
    shares = shares.reshape(-1, *[1] * (entered.ndim - 1))
    prior = _PRIOR_USERS * shares
    each = scipy.special.gammaln(prior + entered) - scipy.special.gammaln(prior) - entered * np.log(shares)
    evidence: Floats = (
        each.sum(0) + scipy.special.gammaln(_PRIOR_USERS) - scipy.special.gammaln(_PRIOR_USERS + entered.sum(0))
    )
    return evidence


def failing_look(entered: Floats, shares: Floats, tests: int = 1) -> int | None:
    """The first look at which the split fails, with the threshold raised when it is one of several tests."""
    return int(first_true(log_bayes_factor(entered, shares) > np.log(FAILS_ABOVE * tests))) + 1 or None
