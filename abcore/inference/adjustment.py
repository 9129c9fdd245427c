"""What a covariate or a denominator did, and whether it was fit for the job."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from abcore.arrays import divide
from abcore.figures import counted, percent
from abcore.inference.bands import Band
from abcore.inference.pair import pair_of, varying
from abcore.inference.settings import Settings
from abcore.inference.widths import Closed, mixture
from abcore.looks.moments import Moments
from abcore.looks.sums import Looks
from abcore.notes import Note

_IMBALANCE_ERROR = 0.01


def variance_saved(looks: Looks, control: int, bands: Mapping[int, Band]) -> float | None:
    """The share of the variance that the covariate removes at the last look, averaged over arms."""
    if not looks.has_covariate:
        return None
    left = [
        divide(b.pair.variance[-1], pair_of(looks, control, arm, adjust=False).variance[-1]) for arm, b in bands.items()
    ]
    return float(1 - np.mean(left)) if np.isfinite(left).all() else None


def _is_out_of_balance(looks: Looks, entry: int, control: int, arm: int) -> bool:
    """A covariate is fixed at entry, so the normal mixture tests it validly at every look."""
    m = looks.moments
    alone = Moments.of_independent_looks(m.users, m.users, m.mean[..., entry], m.squares[..., entry, entry])
    pair = pair_of(replace(looks, metric="mean", moments=alone, has_covariate=False), control, arm)
    band = Band(pair, mixture(pair, Settings(_IMBALANCE_ERROR, looks.count)))
    return bool(abs(band.estimate[-1]) > band.half[-1])


def adjustment_notes(looks: Looks, control: int, bands: Mapping[int, Band], name: str) -> Iterator[Note]:
    if any(band.closed[-1] == Closed.ZERO_DENOMINATOR for band in bands.values()):
        yield Note(
            "zero_denominator",
            f"The denominator of {name} sums to zero in an arm, so there is no ratio to compare yet.",
        )
    if not looks.has_covariate:
        return
    everyone = looks.moments.pooled(0)
    users, missing = everyone.users[-1], round(everyone.mean[-1, -1] * everyone.users[-1])
    if missing == users:
        said = (
            f"No user has a covariate for {name} on a row up to entry, so nothing is adjusted. Later rows "
            "cannot serve: the arm may affect them."
        )
        yield Note("covariate_missing", said)
        return
    if not varying(everyone)[-1, -2:].any():
        said = (
            f"The covariate of {name} is the same for every user, so it explains nothing and the result is unadjusted."
        )
        yield Note("covariate_constant", said)
        return
    if missing:
        said = (
            f"{counted(missing, 'user')} had no covariate for {name}. They are kept, and "
            "adjusted as a group of their own."
        )
        yield Note("covariate_missing", said, "info")
    if any(_is_out_of_balance(looks, entry, control, arm) for arm in bands for entry in (-2, -1)):
        said = (
            f"The covariate of {name} differs between arms by more than chance. If it was measured after entry, the "
            "adjustment removes part of the effect: leave out --covariate. Otherwise check the assignment."
        )
        yield Note("covariate_imbalance", said)
    if (saved := variance_saved(looks, control, bands)) is not None:
        said = (
            f"The covariate removes {percent(max(saved, 0))} of the variance of {name}, which narrows the band by "
            f"{percent(1 - (1 - max(saved, 0)) ** 0.5)}."
        )
        yield Note("variance_reduction", said, "info")
