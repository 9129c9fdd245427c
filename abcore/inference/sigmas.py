"""The paper's two variances, between and within users, estimated from the data up to each look."""

import numpy as np

from abcore.base.arrays import Floats, divide, previous
from abcore.inference.settings import Settings
from abcore.sums.contrast import Contrast


def mean_inverse_age(users: Floats) -> Floats:
    """At each look, the mean over users of 1 / (periods since entry)."""
    looks = np.arange(users.shape[-1])
    age = looks - looks[:, None] + 1
    inverse_age = np.where(age > 0, 1 / np.maximum(age, 1), 0)
    return divide((users - previous(users)) @ inverse_age, users)


def estimated_variances(contrast: Contrast) -> tuple[Floats, Floats]:
    """Each arm's (between, within); NaN until some user has been in for two periods."""
    assert contrast.within is not None
    users = contrast.users
    filled_periods = (users > 0).cumsum(-1)
    freedom = users.cumsum(-1) - users - np.maximum(filled_periods - 1, 0)
    within = divide(contrast.within, np.maximum(freedom, 0))
    of_means = contrast.user_variance / contrast.period_scale**2
    return np.maximum(of_means - within * mean_inverse_age(users), 0), within


def cohort_sigmas(
    contrast: Contrast, settings: Settings, first_share: float
) -> tuple[Floats, Floats]:
    """The sigmas that, common to both arms, give the difference its variance.

    At look 1 the two cannot be told apart, and `first_share` of the variance is put between users.
    """
    if settings.sigmas:
        ones = np.ones(contrast.estimate.shape)
        return settings.sigmas[0] * ones, settings.sigmas[1] * ones
    between, within = estimated_variances(contrast)
    between[..., 0] = first_share * contrast.user_variance[..., 0]
    within[..., 0] = (1 - first_share) * contrast.user_variance[..., 0]
    size = (1 / contrast.present).sum(0)
    return (
        np.sqrt(contrast.difference_variance(between) / size),
        np.sqrt(contrast.difference_variance(within) / size),
    )
