"""The chance that a method's band has cleared zero by each look.

The method is run on the sums that the design is expected to give. The estimates of successive looks are jointly
normal with a covariance that follows from who entered when, so the chance is read off a fixed set of such paths.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from abcore.arrays import Floats, divide, previous
from abcore.inference.bands import bands_of
from abcore.inference.methods import Method
from abcore.inference.settings import Settings
from abcore.looks.moments import Moments
from abcore.looks.sums import Looks

_NORMALS = 600_000
_LEAST_PATHS = 2000


@dataclass(frozen=True)
class Design:
    """A control and one arm. A user's value has variance between + within / age; with no `within` it never changes."""

    users: Floats
    """Users so far, shaped (2, looks)."""
    between: tuple[float, float]
    within: float = 0.0

    @cached_property
    def products(self) -> Floats:
        """For looks s <= t, the expected centred sum of products over the users present at s. Shaped (2, s, t)."""
        looks = np.arange(self.users.shape[-1])
        variance = np.reshape(self.between, (2, 1, 1)) + self.within / np.maximum(looks - looks[:, None] + 1, 1)
        products: Floats = np.triu(((self.users - previous(self.users))[..., None] * variance).cumsum(1))
        return products

    def expected_looks(self) -> Looks:
        users, zeros = self.users, np.zeros(self.users.shape)
        lost = divide(np.maximum(users - 1, 0), users, 0)
        squares = np.diagonal(self.products, axis1=1, axis2=2) * lost
        cross = np.pad(np.diagonal(self.products, 1, 1, 2), ((0, 0), (1, 0))) * np.sqrt(lost * previous(lost))
        moments = Moments(
            users, users, zeros[..., None], squares[..., None, None], cross[..., None, None], zeros[..., None]
        )
        if not self.within:
            return Looks("mean", moments, users, returning=zeros)
        return Looks("per-period", moments, users, returning=users.cumsum(-1) - users, within=zeros)

    def errors(self) -> Floats:
        """Paths of the estimate's error, shaped (paths, looks). They are seeded, so a plan always reads the same."""
        upper = divide(self.products, self.users[:, :, None] * self.users[:, None, :], 0).sum(0)
        covariance = upper + np.triu(upper, 1).T
        jitter = 1e-9 * np.maximum(np.diag(covariance), 1e-6 * covariance.max())
        root = np.linalg.cholesky(covariance + np.diag(jitter))
        paths = int(np.clip(_NORMALS // len(root), _LEAST_PATHS, 20_000))
        half = np.random.default_rng(0).standard_normal((len(root), paths // 2))
        return (root @ np.hstack([half, -half])).T

    def with_true_sigmas(self, settings: Settings) -> Settings:
        between = max(self.between)
        sigmas = settings.sigmas or (between**0.5, self.within**0.5)
        return replace(settings, sigmas=sigmas, sigma_once=settings.sigma_once or (between + self.within) ** 0.5)


def smallest_effects(design: Design, method: Method, settings: Settings, after: int = 0) -> Floats:
    """For each path and look, the smallest true effect that the band would have shown by then, in looks `after` on."""
    half = bands_of(design.expected_looks(), 0, method, design.with_true_sigmas(settings))[1].half
    needed = np.where(np.isnan(half), np.inf, half) - design.errors()
    needed[:, :after] = np.inf
    return np.minimum.accumulate(needed, axis=1)


def power_by_look(design: Design, method: Method, settings: Settings, effect: float, after: int = 0) -> Floats:
    power: Floats = (smallest_effects(design, method, settings, after) < abs(effect)).mean(0)
    return power


def detectable_effect(design: Design, method: Method, settings: Settings, power: float) -> float:
    """The smallest effect found by the last look with this power."""
    return float(np.quantile(smallest_effects(design, method, settings)[:, -1], power, method="higher"))
