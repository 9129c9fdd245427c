"""Lindon and Malek's anytime-valid test of how users are split between arms."""

import numpy as np
import scipy

from abcore.base.arrays import Floats, first_true

FAILS_ABOVE = 1000
_PRIOR_USERS = 100


def log_bayes_factor(entered: Floats, shares: Floats) -> Floats:
    """Evidence against the planned shares, from users shaped (arms, ..., looks)."""
    log_gamma = scipy.special.gammaln
    shares = shares.reshape(-1, *[1] * (entered.ndim - 1))
    prior = _PRIOR_USERS * shares
    by_arm = log_gamma(prior + entered) - log_gamma(prior) - entered * np.log(shares)
    normaliser = log_gamma(_PRIOR_USERS) - log_gamma(_PRIOR_USERS + entered.sum(0))
    evidence: Floats = by_arm.sum(0) + normaliser
    return evidence


def failing_look(entered: Floats, shares: Floats, tests: int = 1) -> int | None:
    """The first look at which the split fails. The bar is higher for one of several tests."""
    fails = log_bayes_factor(entered, shares) > np.log(FAILS_ABOVE * tests)
    return int(first_true(fails)) + 1 or None
