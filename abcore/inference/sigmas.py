"""The paper's two variances, between and within users, estimated from the data up to each look."""

import numpy as np

from abcore.arrays import Floats, divide
from abcore.inference.pair import Pair
from abcore.looks.sums import mean_inverse_age


def period_scale(pair: Pair) -> Floats:
    """The metric as a multiple of the paper's per-period mean."""
    return pair.periods if pair.metric == "total" else np.ones(1)


def estimated_variances(pair: Pair) -> tuple[Floats, Floats]:
    """Each arm's (between, within); NaN until some user has been in for two periods."""
    assert pair.within is not None
    filled_periods = (pair.users > 0).cumsum(-1)
    freedom = pair.users.cumsum(-1) - pair.users - np.maximum(filled_periods - 1, 0)
    noise = divide(pair.within, np.maximum(freedom, 0))
    means = pair.user_variance / period_scale(pair) ** 2
    return np.maximum(means - noise * mean_inverse_age(pair.users), 0), noise
