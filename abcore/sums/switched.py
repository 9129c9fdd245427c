"""Stored sums that were compared plainly at first, and within entry periods from some look on.

No analysis of rows does that. A migration marks such sums, so that their estimates stand until
their rows are read again.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from abcore.base.arrays import Floats
from abcore.sums.contrast import Contrast
from abcore.sums.ranks import BY_LOOK, Ranked

_ARRAYS = ("users", "nonzero", "mean", "squares", "cross")


def as_stored(within: Contrast, plain_looks: int) -> Contrast:
    """The comparison within entry periods, with its first looks replaced by the plain ones."""
    plain = within.observed
    if not plain_looks:
        return within
    if plain_looks >= plain.users.shape[-1]:
        return plain

    def joined(name: str, before: object = plain, after: object = within) -> Any:
        first, rest = getattr(before, name), getattr(after, name)
        return np.concatenate([first[:, :plain_looks], rest[:, plain_looks:]], axis=1)

    shared: dict[str, Any] = {name: joined(name) for name in _ARRAYS}
    shared["cross"][:, plain_looks] = np.nan
    shared |= {
        "members": None if plain.members is None else joined("members"),
        "covariance": _covariance(plain.covariance, within.covariance, plain_looks),
        "plain": plain,
        "plain_looks": plain_looks,
    }
    if not (isinstance(plain, Ranked) and isinstance(within, Ranked)):
        return _Switched(**shared, is_observed_once=plain.is_observed_once, later=within)
    ranks = {name: joined(name, plain.ranks, within.ranks) for name in BY_LOOK}
    sized = plain if plain.effective is not None else replace(plain, effective=plain.users)
    effective = joined("effective", sized)
    return replace(within, **shared, ranks=replace(within.ranks, **ranks), effective=effective)


@dataclass(frozen=True, kw_only=True)
class _Switched(Contrast):
    later: Contrast

    def _joined(self, name: str) -> Floats:
        before, after = getattr(self.plain, name), getattr(self.later, name)
        return np.asarray(np.where(self.is_stratified, after, before))

    @cached_property
    def mean_variance(self) -> Floats:
        return self._joined("mean_variance")

    @cached_property
    def variance(self) -> Floats:
        return self._joined("variance")

    @property
    def degrees_of_freedom(self) -> Floats:
        return self._joined("degrees_of_freedom")

    @property
    def correlation(self) -> Floats:
        correlation = self._joined("correlation")
        correlation[self.plain_looks] = np.nan
        return correlation


def _covariance(plain: Floats | None, within: Floats | None, since: int) -> Floats | None:
    """Nothing is known between a look before the switch and one after it."""
    if plain is None or within is None or len(within) <= since:
        return None if plain is None else plain[:since, :since]
    both = np.full(within.shape, np.nan)
    both[:since, :since] = plain[:since, :since]
    both[since:, since:] = within[since:, since:]
    return both
