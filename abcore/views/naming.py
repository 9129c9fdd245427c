"""What a metric is called, and how its values are written."""

import numpy as np

from abcore.figures import ABSENT, number, percent
from abcore.inference.bands import Band
from abcore.options import Amount, Measurement
from abcore.timeline import Timeline


def metric_name(measurement: Measurement, timeline: Timeline) -> str:
    values, event = measurement.value, measurement.event
    what = (
        (values[0] if len(values) == 1 else f"{values[0]} to {values[-1]}") if values else event[1] if event else "rows"
    )
    summary = dict(getattr(measurement, "summary", ()))
    if "successes" in summary:
        return f"{summary['successes']} per {summary['users']}"
    if summary:
        return "the mean"
    names = {
        "total": f"{what} per user",
        "per-period": f"{what} per user per {timeline.noun}",
        "conversion": f"conversion ({what})",
        "mean": f"mean {what}",
        "ratio": f"{what} per {(measurement.denominator or '').split('=')[-1]}",
    }
    window = f" in the first {measurement.window} {timeline.noun}s" if measurement.window else ""
    return names[measurement.metric or "mean"] + window


def levels_of(control: float, arm: float, metric: str | None) -> list[str]:
    """Two means, with enough digits to tell them apart."""
    if metric == "conversion":
        return [f"{100 * value:.2f}%" if value >= 0.001 else percent(value) for value in (control, arm)]
    extra = np.log10(max(abs(control), abs(arm)) / abs(arm - control)) if abs(arm - control) > 0 else 0
    digits = int(np.clip(2 + np.ceil(extra), 3, 4 if extra < 4 else 13))
    return [number(value, digits=digits) for value in (control, arm)]


def difference_of(value: float, metric: str | None) -> str:
    if metric == "conversion" and np.isfinite(value):
        return f"{number(100 * value, signed=True, digits=2 if abs(value) < 0.01 else 3)} pt"
    return number(value, signed=True)


def margin_of(margin: Amount, metric: str | None) -> str:
    return str(margin) if margin.is_percent or metric != "conversion" else f"{100 * margin.value:g} pt"


def has_lift(band: Band, look: int) -> bool:
    """Whether a lift is the clearer way to speak of this look: it has a band, and is not vanishingly small."""
    low, high = (end[look - 1] for end in band.lift_band)
    is_impossible = low < -1 and band.pair.mean[:, look - 1].min() > 0  # A fall of over 100% in a positive amount.
    return bool(1e-4 < high - low < 10 and not is_impossible)


def effect_of(band: Band, look: int, metric: str | None, *, as_lift: bool | None = None) -> tuple[str, str]:
    """The estimate, and its band as "low to high"."""
    at = look - 1
    if has_lift(band, look) if as_lift is None else as_lift:
        estimate, low, high = (percent(each[at], signed=True) for each in (band.lift, *band.lift_band))
    else:
        estimate, low, high = (difference_of(each[at], metric) for each in (band.estimate, band.low, band.high))
    return estimate, ABSENT if low == ABSENT else f"{low} to {high}"
