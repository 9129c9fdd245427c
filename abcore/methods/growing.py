"""Proposition 11 for each arm, for users who keep arriving and stay."""

import numpy as np

from abcore import bounds
from abcore.base.arrays import Floats, previous
from abcore.inference.method import Method, Population
from abcore.inference.settings import Settings
from abcore.inference.sigmas import estimated_variances, mean_inverse_age
from abcore.inference.width import Closed, Width, closed_looks
from abcore.messages import Message, say
from abcore.sums.contrast import Contrast


class Growing(Method):
    title = "Growing population"
    source = "Proposition 11"
    statement = "proposition11-arms"
    paper_rank = 2
    needs_period_means = True

    def obstacle(self, population: Population, settings: Settings) -> Message | None:
        found = super().obstacle(population, settings)
        if not found and settings.sigmas and not settings.sigmas[1]:
            return say("unfit_method.no_noise")
        return found

    def width(self, contrast: Contrast, settings: Settings) -> Width:
        halves = self._radii(contrast, settings)
        closed = closed_looks(contrast, estimated=not settings.sigmas)
        has_no_noise = (closed == 0) & ~np.isfinite(halves.sum(0))
        return Width(
            half=halves.sum(0),
            arm_halves=halves,
            closed=np.where(has_no_noise, Closed.NO_NOISE, closed),
            is_finite_sample=bool(settings.sigmas),
        )

    def _radii(self, contrast: Contrast, settings: Settings) -> Floats:
        """Give each arm's radius.

        Estimated sigmas take the wider of the arms' own and the pooled ones.
        """
        delta, inverse_ages = self.delta(settings), _inverse_ages(contrast)

        def radii(between: Floats, within: Floats) -> Floats:
            return bounds.proposition11_radius(
                contrast.present,
                sigma_user=np.sqrt(between),
                sigma_noise=np.sqrt(within),
                delta=delta,
                inverse_ages=inverse_ages,
            )

        if settings.sigmas:
            return radii(*np.square(settings.sigmas))
        between, within = estimated_variances(contrast)
        pooled = radii(contrast.pooled(between), contrast.pooled(within))
        own = np.where(within > 0, radii(between, within), pooled)
        return np.where(own.sum(0) > pooled.sum(0), own, pooled)


def _inverse_ages(contrast: Contrast) -> Floats:
    """The sum of 1/age over an arm's users, held from the look at which the arm last grew."""
    grew = contrast.users > previous(contrast.users)
    last_growth = np.maximum.accumulate(np.where(grew, contrast.periods - 1, 0), axis=-1)
    sums = mean_inverse_age(contrast.users) * contrast.present
    return np.take_along_axis(sums, last_growth.astype(int), axis=-1)
