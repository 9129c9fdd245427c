"""The colours and the axis ranges that all drawings share. They need no Plotly."""

from collections.abc import Iterable
from typing import Any

import numpy as np

TONES = {
    "good": "#2b9348",
    "bad": "#e03e3e",
    "alert": "#d97706",
    "open": "#4c6ef5",
    "neutral": "#7b8494",
}
MAIN, GREY = TONES["open"], TONES["neutral"]
_SERIES = (MAIN, "#ae3ec9", "#1098ad", "#b08900", "#d6679a", "#7048e8", "#8d6e63", "#5c940d")
"""Green and red are kept for good and bad."""


def colour(index: int) -> str:
    return _SERIES[index % len(_SERIES)]


def faded(hex_colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def settled_range(*series: Any, always: Iterable[float] = ()) -> list[float] | None:
    """A vertical range set by the later looks, so that wide early bands do not flatten it."""
    present = [np.asarray(each)[np.isfinite(each)] for each in series]
    later = [values[len(values) // 4 :] for values in present]
    values = np.concatenate([*later, list(always)])
    if not len(values) or not np.ptp(values):
        return None
    pad = 0.12 * np.ptp(values)
    return [float(values.min() - pad), float(values.max() + pad)]
