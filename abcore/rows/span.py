"""The span of time in which rows count."""

from typing import NamedTuple

from abcore.base.timeline import NEVER, named_span
from abcore.messages import refusal
from abcore.plans.data import DataPlan
from abcore.schema.time_spelling import TimeSpelling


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
