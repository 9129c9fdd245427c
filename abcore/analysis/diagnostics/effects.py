"""Findings on an effect that differs by a label, another experiment or the stage of a ramp."""

from collections.abc import Iterator

import numpy as np
import scipy

from abcore.analysis.checks import Severity
from abcore.analysis.diagnostics.attributes import (
    Attribute,
    attributes_of,
    other_experiments,
    totals_of,
)
from abcore.analysis.diagnostics.examining import (
    FEWEST,
    Examination,
    RowCheck,
    found,
)
from abcore.analysis.evaluation import Analysis
from abcore.core.arrays import Floats, Ints, divide
from abcore.core.formatting import percent, quoted
from abcore.core.messages import Mend, Note, Sentence
from abcore.ingest.columns.pooling import experiment_columns
from abcore.ingest.survey import BLANK
from abcore.stats import balance

_MOST_TOLD = 6

_DIFFERS = Sentence(
    "segments_differ",
    "The lift of {arm:quoted} differs by {column:quoted}: it is {lowest} for {low:quoted}, and "
    "{highest} for {high:quoted}.",
)
_SEGMENT_ERROR = 0.05


def _differing_segments(examination: Examination) -> Iterator[Note]:
    analysis, events = examination.as_it_is, examination.survey.events
    assert analysis
    totals = totals_of(examination)
    values = (totals != 0 if examination.kind.is_rate else totals).astype(float)
    attributes = [
        each for each in attributes_of(examination) if each.is_of_everyone or not each.column
    ]
    if len(analysis.assignment.phases) > 1:
        attributes.append(_stages(examination, analysis))
    error = _SEGMENT_ERROR / max(len(attributes), 1) / len(analysis.primary.bands) / balance.LOOKS
    for attribute in attributes:
        for arm in analysis.primary.bands:
            if lifts := _unlike_lifts(
                values, events.arm, (analysis.control, arm), attribute, error
            ):
                low, high = min(lifts, key=lifts.__getitem__), max(lifts, key=lifts.__getitem__)
                opening = Mend(
                    label=f"Break down by {attribute.name}", changes={"by": attribute.name}
                )
                is_new = (
                    attribute.column and attribute.name not in examination.plan.design.breakdowns
                )
                yield found(
                    _DIFFERS,
                    [opening] if is_new else [],
                    level="info",
                    arm=examination.arms[arm],
                    column=attribute.name,
                    low=low,
                    high=high,
                    lowest=percent(lifts[low], signed=True),
                    highest=percent(lifts[high], signed=True),
                )
                break


def _stages(examination: Examination, analysis: Analysis) -> Attribute:
    starts = [phase.start for phase in analysis.assignment.phases]
    labels = [f"from {analysis.timeline.spoken_moment(each)}" for each in starts]
    stage = np.searchsorted(starts[1:], examination.survey.events.randomised_at, side="right")
    return Attribute(name="stage of the ramp", labels=labels, label=stage)


def _unlike_lifts(
    values: Floats, arm: Ints, pair: tuple[int, int], attribute: Attribute, error: float
) -> dict[str, float]:
    """Give each label's lift, if Cochran's Q shows both the lifts and the differences to differ."""
    has = (attribute.label != BLANK) & np.isin(arm, pair)
    slot = (arm[has] == pair[1]) * len(attribute.labels) + attribute.label[has]
    users, acting, total, squares = (
        np.bincount(slot, each, 2 * len(attribute.labels)).reshape(2, -1)
        for each in (None, values[has] != 0, values[has], values[has] ** 2)
    )
    mean = divide(total, users, 0)
    variance = divide(squares - total * mean, users * (users - 1), 0)
    is_tested = ((acting >= FEWEST) & (mean > 0) & (variance > 0)).all(0)
    if is_tested.sum() < 2:
        return {}
    mean, variance = mean[:, is_tested], variance[:, is_tested]
    differences = (mean[1] - mean[0], variance.sum(0))
    lifts = (np.log(mean[1] / mean[0]), (variance / mean**2).sum(0))
    if max(_chance_of_spread(*each) for each in (differences, lifts)) > error:
        return {}
    labels = [attribute.labels[each] for each in np.flatnonzero(is_tested).tolist()]
    return dict(zip(labels, (mean[1] / mean[0] - 1).tolist(), strict=True))


def _chance_of_spread(estimate: Floats, variance: Floats) -> float:
    common = np.average(estimate, weights=1 / variance)
    return float(
        scipy.special.chdtrc(len(estimate) - 1, ((estimate - common) ** 2 / variance).sum())
    )


def _may_differ(examination: Examination) -> bool:
    if examination.log.is_clustered or not examination.kind.adds_up or not examination.as_it_is:
        return False
    return bool(attributes_of(examination)) or len(examination.as_it_is.assignment.phases) > 1


SEGMENTS_DIFFER = RowCheck(
    _DIFFERS.code,
    title="No kind of user, other experiment or stage of a ramp shows another effect",
    severity=Severity.FINDING,
    suits=_may_differ,
    examine=_differing_segments,
)

_OVERLAP = Sentence("overlap", "Some of these users are in other experiments too: {shares}.")


def _overlap(examination: Examination) -> Iterator[Note]:
    shares = {each.name: (each.label != BLANK).mean() for each in other_experiments(examination)}
    if largest := sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_TOLD]:
        told = ", ".join(f"{percent(shares[name])} in {quoted(name)}" for name in largest)
        yield found(_OVERLAP, level="info", shares=told)


OVERLAP = RowCheck(
    _OVERLAP.code,
    title="The users are in no other experiment of the same table",
    severity=Severity.FINDING,
    suits=lambda examination: experiment_columns(examination.survey.layout.assigning.table.columns),
    examine=_overlap,
)
