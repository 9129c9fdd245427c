"""What reading gives, and the arms and span of time that any data must have."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from abcore.config.parts import DataPlan
from abcore.config.plan import ResolvedPlan
from abcore.core.arrays import Ints
from abcore.core.limits import MAX_ARMS, MAX_LOOKS
from abcore.core.messages import Message, Note, note, refusal, say
from abcore.core.timeline import DAY, NEVER, Timeline
from abcore.ingest.rows.account import Account, Ledger, ListedRow, listed_rows
from abcore.ingest.rows.extraction import Extraction
from abcore.ingest.rows.scan import Span
from abcore.ingest.sources.table import Table
from abcore.ingest.survey import Survey
from abcore.metrics.events import EventLog, Summaries


@dataclass(frozen=True, kw_only=True)
class Reading:
    data: EventLog | Summaries
    plan: ResolvedPlan
    guessed: dict[str, str]
    account: Account
    notes: tuple[Note, ...]
    ledger: Ledger
    tables: Sequence[Table]
    extraction: Extraction | None = None
    """This says how the rows were taken from the tables. Summaries have none."""
    survey: Survey | None = None
    rows_by_period: dict[str, dict[int, int]] = field(default_factory=dict)
    """For each table with times, by its name or role, how many rows count in each period."""
    needed_places: Ints | None = None
    """If they were asked for, the places of all the rows on which the result depends."""
    repeating_parts: frozenset[int] = frozenset()
    """These are the numbers of the parts that have a row which is the same as another."""

    def left_out_rows(self) -> Iterator[ListedRow]:
        return listed_rows(self.tables, self.ledger.places)


def require_arms(
    arms: Sequence[str], column: str | None, data: DataPlan, why: Message | str = ""
) -> None:
    """`why` may say where the other arms went."""
    if len(arms) > MAX_ARMS:
        raise refusal("too_many_arms", column=column, count=len(arms), limit=MAX_ARMS)
    if len(arms) >= 2:
        return
    found = say("too_few_arms.one", arms=arms) if arms else say("too_few_arms.none")
    key = "too_few_arms.filtered" if data.where or data.exclude_arm else "too_few_arms"
    raise refusal(key, found=found, column=column, why=why)


def undated_unit(data: DataPlan, *, is_numbered: bool) -> str:
    if data.every:
        raise refusal("every_without_dates")
    return "period" if is_numbered else "once"


def dated_unit(data: DataPlan, *, is_date_only: bool, is_weekly: bool) -> str:
    if data.every == "hour" and is_date_only:
        raise refusal("hours_without_times")
    return data.every or ("week" if is_weekly else "day")


def timeline_of(
    rows_by_period: Mapping[int, int], grain: str, timezone: str, *, last: int, is_date_only: bool
) -> Timeline:
    """`last` is the time of the last row. A date without a time covers its whole day."""
    first = min(rows_by_period)
    timeline = Timeline(
        grain=grain,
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
    if longer := {"hour": "day", "day": "week"}.get(timeline.grain):
        return say("too_many_looks.often", unit=longer)
    return say("too_many_looks.narrow" if timeline.is_dated else "too_many_looks.numbered")


_MOST_OF_THE_ROWS = 0.01
_SHORTEST_GAP_IN_HOURS = 12
_PERIODS_NEAR = 3
_ROWS_MISSED = 30
"""A gap in which fewer rows were to be expected may be chance."""


@dataclass(frozen=True, kw_only=True)
class OutlyingDates:
    kept: Span
    notes: list[Note]


def outlying_dates_in(
    rows_by_period: Mapping[int, int], timeline: Timeline, data: DataPlan, *, most: float = 0
) -> OutlyingDates | None:
    """Find outlying dates on at most `most` rows, or 1%. An end that the plan states is kept."""
    if not rows_by_period or timeline.is_single_look:
        return None
    rows = np.zeros(timeline.count, int)
    rows[np.array(list(rows_by_period)) - timeline.first] = list(rows_by_period.values())
    most = most or max(_MOST_OF_THE_ROWS * rows.sum(), 1)
    shortest = _SHORTEST_GAP_IN_HOURS if timeline.grain == "hour" else 1
    early = 0 if data.start else _outlying_periods(rows[::-1], most, shortest)
    late = 0 if data.end else _outlying_periods(rows, most, shortest)
    if not (early or late):
        return None
    last = timeline.count - late
    outside = {"start": np.flatnonzero(rows[:early]), "end": last + np.flatnonzero(rows[last:])}
    notes = [_note(option, own, rows, timeline) for option, own in outside.items() if len(own)]
    start = timeline.start_ticks(early + 1) if early else -NEVER
    return OutlyingDates(
        kept=Span(start, timeline.start_ticks(last + 1) if late else NEVER), notes=notes
    )


def _outlying_periods(rows: Ints, most: float, shortest: int) -> int:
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
