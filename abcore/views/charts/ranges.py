"""How much of an axis to show."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def settled_range(*series: Any, always: Iterable[float] = ()) -> list[float] | None:
    """A vertical range set by the later looks, so that wide early bands do not flatten it."""
    present = [np.asarray(each)[np.isfinite(each)] for each in series]
    later = [values[len(values) // 4 :] for values in present]
    values = np.concatenate([*later, list(always)])
    if not len(values) or not np.ptp(values):
        return None
    pad = 0.12 * np.ptp(values)
    return [float(values.min() - pad), float(values.max() + pad)]
