"""A few rows far from the rest in time, which would add looks that have no data."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from abcore.base.arrays import Ints
from abcore.base.timeline import NEVER, Timeline
from abcore.messages import Note, note
from abcore.plans.data import DataPlan
from abcore.rows.span import Span

_MOST_OF_THE_ROWS = 0.01
_SHORTEST_GAP_IN_HOURS = 12
_PERIODS_NEAR = 3
_ROWS_MISSED = 30
"""A gap in which fewer rows were to be expected may be chance."""


@dataclass(frozen=True, kw_only=True)
class Strays:
    kept: Span
    notes: list[Note]


def strays_in(
    rows_by_period: Mapping[int, int], timeline: Timeline, data: DataPlan, *, most: float = 0
) -> Strays | None:
    """An end that the plan states is left alone. `most` rows may be strays: by default 1%."""
    if not rows_by_period or timeline.is_single_look:
        return None
    rows = np.zeros(timeline.count, int)
    rows[np.array(list(rows_by_period)) - timeline.first] = list(rows_by_period.values())
    most = most or max(_MOST_OF_THE_ROWS * rows.sum(), 1)
    shortest = _SHORTEST_GAP_IN_HOURS if timeline.unit == "hour" else 1
    early = 0 if data.start else _periods_astray(rows[::-1], most, shortest)
    late = 0 if data.end else _periods_astray(rows, most, shortest)
    if not (early or late):
        return None
    last = timeline.count - late
    outside = {"start": np.flatnonzero(rows[:early]), "end": last + np.flatnonzero(rows[last:])}
    notes = [_note(option, own, rows, timeline) for option, own in outside.items() if len(own)]
    start = timeline.start_ticks(early + 1) if early else -NEVER
    return Strays(kept=Span(start, timeline.start_ticks(last + 1) if late else NEVER), notes=notes)


def _periods_astray(rows: Ints, most: float, shortest: int) -> int:
    """Count the periods at the end that are a gap which chance cannot explain, or come after it."""
    busy = np.flatnonzero(rows)
    gaps = np.diff(busy) - 1
    before = rows.cumsum()[busy[:-1]]
    after = rows.sum() - before
    usual = gaps[(before > most) & (after > most)].max(initial=0)
    for place in np.flatnonzero((after <= most) & (gaps >= shortest) & (gaps > 2 * usual)):
        edge = busy[place]
        near = rows[busy[busy <= edge][-_PERIODS_NEAR:][0] : edge + 1]
        if before[place] > most and near.mean() * gaps[place] >= _ROWS_MISSED:
            return int(len(rows) - 1 - edge)
    return 0


def _note(option: str, periods: Ints, rows: Ints, timeline: Timeline) -> Note:
    first, last = int(periods[0]) + 1, int(periods[-1]) + 1
    when = timeline.spoken(first)
    if last > first:
        when += f" to {timeline.spoken(last)}"
    edge = timeline.label(first if option == "start" else last)
    return note("stray_rows", option=option, rows=rows[periods].sum(), when=when, edge=edge)
