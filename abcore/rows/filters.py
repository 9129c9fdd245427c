"""Which rows the plan keeps: by their labels, and by their times."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from abcore.base.timeline import DAY, NEVER, SECOND, ticks_of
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
        if time.is_numbered:
            start, length = int(float(written) // 1) * SECOND, SECOND
        else:
            start = ticks_of(datetime.fromisoformat(written), timezone)
            length = DAY if len(written) <= len("2026-03-01") else 1
    except (ValueError, OverflowError):
        key = "bad_moment.period" if time.is_numbered else "bad_moment.date"
        raise refusal(key, option=option, given=written) from None
    return Span(start, start + length)
