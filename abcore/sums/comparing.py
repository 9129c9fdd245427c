"""From one metric's sums to a contrast: plain, or within entry periods."""

from dataclasses import replace

import numpy as np

from abcore.base.arrays import Floats, divide
from abcore.sums import clusters
from abcore.sums.contrast import Contrast
from abcore.sums.linear import Estimator, weighted_cross, weighted_squares
from abcore.sums.looks import Looks
from abcore.sums.products import symmetric
from abcore.sums.stratified import stratified
from abcore.sums.switched import as_stored

PLAIN_MEAN = Estimator()


def contrast_of(
    looks: Looks, control: int, arm: int, estimator: Estimator = PLAIN_MEAN
) -> Contrast:
    both = [control, arm]
    contrast = _plain(looks, both, estimator)
    if looks.is_stratified and looks.strata:
        within = stratified(contrast, looks.moments[both], looks.strata[both].joined(), estimator)
        contrast = as_stored(within, looks.plain_looks_of(control, arm))
    if not looks.typical:
        return contrast
    typical = replace(looks.typical, is_stratified=looks.is_stratified)
    by_run = contrast_of(typical, control, arm, estimator).covariance
    return contrast if by_run is None else replace(contrast, covariance=by_run.sum(0))


def _plain(looks: Looks, both: list[int], estimator: Estimator) -> Contrast:
    moments = looks.moments[both]
    linear = estimator.linear(moments)
    weights = linear.spread_weights
    is_observed_once = np.zeros(linear.mean.shape[1:], bool)
    if looks.returning is not None:
        is_observed_once = looks.returning[both].sum(0) == 0
    return Contrast(
        users=moments.users,
        nonzero=moments.nonzero,
        mean=np.where(moments.users > 0, linear.mean, np.nan),
        unadjusted=np.where(moments.users > 0, linear.unadjusted, np.nan),
        squares=weighted_squares(moments, weights, linear.mean),
        cross=weighted_cross(moments, weights),
        covariance=_covariance(looks, both, weights),
        within=None if looks.within is None else looks.within[both],
        is_observed_once=is_observed_once,
        members=clusters.members(moments) if clusters.are_clusters(moments) else None,
        effective=linear.effective,
    )


def _covariance(looks: Looks, both: list[int], weights: Floats) -> Floats | None:
    if looks.products is None:
        return None
    per_user = divide(weights, looks.moments.users[both][..., None], 0)
    return symmetric(looks.products[both].weighted(per_user).sum(0))
