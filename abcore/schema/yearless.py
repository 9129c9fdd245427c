"""Where dates without a year begin. Until a year is chosen, they are all in the leap year 2000."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise

from abcore.messages import refusal
from abcore.parsing import times
from abcore.parsing.labels import fold
from abcore.sources.part import Part
from abcore.sources.table import Table

_MOST_YEARS_BACK = 40


def first_day(table: Table, column: str, today: date) -> date:
    """Find the first day by the file's order, in the latest past year that fits any weekday."""
    texts: dict[datetime, str] = {}
    openings = []
    for part in table.parts:
        rows = _dated_cells(part, column)
        texts |= dict(rows)
        days = [day for day, _ in rows]
        if _is_in_order(days, column):
            openings.append(days[0])
    ordered = sorted(texts)
    gap_before = {
        day: (day - before).days % 366 for before, day in pairwise(ordered[-1:] + ordered)
    }
    first = max(openings or ordered, key=gap_before.__getitem__)
    if gap_before[first] <= 1:
        first = max(ordered, key=gap_before.__getitem__)
    span = timedelta(days=-gap_before[first] % 366)
    for start in _in_recent_years(first, today):
        has_ended = start + span <= today + timedelta(days=1)
        if has_ended and _fits_weekday(start, texts[first]):
            return start
    raise refusal("no_year_fits", column=column)


def _dated_cells(part: Part, column: str) -> list[tuple[datetime, str]]:
    cell = part.cell(column).text
    select = f"date_trunc('day', {times.yearless(cell)}) AS day, {cell} AS text"
    rows = [row for batch, _ in part.batches(select) for row in batch.to_pylist()]
    return [(row["day"], row["text"]) for row in rows if row["day"]]


def _is_in_order(days: Sequence[datetime], column: str) -> bool:
    """Whether the days rise, but for one turn of the year."""
    turns = sum(after < before for before, after in pairwise(days))
    if turns > 1 or len(set(days)) <= 2:
        return False
    longest_gap = max(after - before for before, after in pairwise(sorted(days)))
    if turns and days[-1] >= days[0] and longest_gap < timedelta(days=100):
        raise refusal("several_years", column=column)
    return True


def _in_recent_years(day: datetime, today: date) -> list[date]:
    dates = []
    for year in range(today.year, today.year - _MOST_YEARS_BACK, -1):
        try:
            dates.append(date(year, day.month, day.day))
        except ValueError:  # 29 February
            continue
    return dates


def _fits_weekday(day: date, text: str) -> bool:
    stated = fold(text)[:3]
    return stated not in times.WEEKDAYS or stated == times.WEEKDAYS[day.weekday()]
