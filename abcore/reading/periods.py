"""The unit of time, and the looks that the rows span."""

from collections.abc import Mapping

import numpy as np

from abcore.base.timeline import DAY, Timeline
from abcore.messages import Message, refusal, say
from abcore.plans.data import DataPlan
from abcore.plans.limits import MAX_LOOKS


def undated_unit(data: DataPlan, *, is_numbered: bool) -> str:
    if data.every:
        raise refusal("every_without_dates")
    return "period" if is_numbered else "once"


def dated_unit(data: DataPlan, *, is_date_only: bool, is_weekly: bool) -> str:
    if data.every == "hour" and is_date_only:
        raise refusal("hours_without_times")
    return data.every or ("week" if is_weekly else "day")


def timeline_of(
    rows_by_period: Mapping[int, int], unit: str, timezone: str, *, last: int, is_date_only: bool
) -> Timeline:
    """`last` is the time of the last row. A date without a time covers its whole day."""
    first = min(rows_by_period)
    timeline = Timeline(
        unit=unit,
        first=first,
        count=max(rows_by_period) - first + 1,
        timezone=timezone,
        data_end=last + DAY - 1 if is_date_only else last,
    )
    if timeline.count > MAX_LOOKS:
        raise refusal(
            "too_many_looks",
            first=timeline.label(1),
            last=timeline.label(timeline.count),
            count=timeline.count,
            limit=MAX_LOOKS,
            remedy=_fewer_looks(timeline, rows_by_period),
        )
    return timeline


def _fewer_looks(timeline: Timeline, rows_by_period: Mapping[int, int]) -> Message:
    periods = sorted(rows_by_period)
    widest = int(np.diff(periods).argmax())
    last_before, first_after = periods[widest], periods[widest + 1]
    if first_after - last_before > timeline.count / 4:
        before = sum(rows_by_period[period] for period in periods[: widest + 1])
        after = sum(rows_by_period.values()) - before
        option, edge = ("start", first_after) if before < after else ("end", last_before)
        label = timeline.label(edge - timeline.first + 1)
        return say("too_many_looks.stray", option=option, rows=min(before, after), edge=label)
    if longer := {"hour": "day", "day": "week"}.get(timeline.unit):
        return say("too_many_looks.often", unit=longer)
    return say("too_many_looks.narrow")
