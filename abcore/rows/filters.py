"""Which rows the plan keeps: by their labels, and by their times."""

from collections.abc import Sequence
from typing import NamedTuple

from abcore.base.timeline import NEVER, named_span
from abcore.messages import refusal
from abcore.parsing.cells import NO_CELL, Cell
from abcore.parsing.labels import has_label, is_blank
from abcore.plans.data import DataPlan
from abcore.plans.values import Match
from abcore.schema import vocabulary as words
from abcore.schema.time_spelling import TimeSpelling
from abcore.sources.part import Part


def passes(part: Part, where: Sequence[Match], arm: Cell | None = None) -> str:
    """SQL for whether a row passes the filters. Labels for one column are alternatives.

    Given `arm`, a row with no arm passes where it is blank: trackers name the experiment on
    exposure rows only.
    """
    tests = []
    for column in dict.fromkeys(column for column, _ in where):
        cell = part.cell(column)
        either = [has_label(cell, label) for other, label in where if other == column]
        if arm and (arm is not NO_CELL or words.ranked([column], words.EXPERIMENT)):
            either.append(f"({is_blank(cell)} AND {is_blank(arm)})")
        tests.append(f"({' OR '.join(either)})")
    return " AND ".join(tests) or "true"


class Span(NamedTuple):
    """The ticks from which, and before which, rows count."""

    start: int
    end: int


def span_of(data: DataPlan, time: TimeSpelling | None) -> Span:
    """An end that is a date or a period includes all of it."""
    start, end = -NEVER, NEVER
    if data.start is not None:
        start = _named_span("start", data.start, time, data.timezone).start
    if data.end is not None:
        end = _named_span("end", data.end, time, data.timezone).end
    if start >= end:
        raise refusal("start_after_end")
    return Span(start, end)


def _named_span(option: str, written: str, time: TimeSpelling | None, timezone: str) -> Span:
    """The period, day or instant that an option names."""
    if not time:
        raise refusal("needs_time", option=option)
    try:
        return Span(*named_span(written, timezone, is_numbered=time.is_numbered))
    except ValueError:
        key = "bad_moment.period" if time.is_numbered else "bad_moment.date"
        raise refusal(key, option=option, given=written) from None
