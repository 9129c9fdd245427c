"""How a column spells its numbers or its times, as in 1,234 or 03/04/2026."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from itertools import pairwise

from abcore.config.parts import DataPlan
from abcore.core.messages import question, refusal
from abcore.ingest import times, values
from abcore.ingest.cells import Cell, fold, literals, without_missing
from abcore.ingest.columns.vocabulary import ranked, tracker_of
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import Table

# Choosing between two spellings of a column, such as 1,234 or 03/04/2026.
#
# A spelling fails on any cell that speaks against it, so nothing is misread quietly.

Spelling = Callable[[Cell], str]
"""SQL that reads a cell one way, or gives NULL."""
SAMPLED = Cell("x")
"""The one column of the relations that spellings are tried on."""
_MOST_SAMPLED = 300
_CLEAR_MAJORITY = 20


def _spread_of(texts: Sequence[str]) -> list[str]:
    """Choose some of a sample's distinct cells, from all through it."""
    distinct = [text[:100] for text in without_missing(dict.fromkeys(texts))]
    return distinct[:: len(distinct) // _MOST_SAMPLED + 1]


def _relation_of(texts: Sequence[str]) -> str:
    return f"(SELECT unnest(CAST([{literals(_spread_of(texts))}] AS VARCHAR[])) AS x)"


def share_of(table: Table, texts: Sequence[str], holds: str) -> float:
    """The share of the distinct texts for which some SQL on `SAMPLED` is true."""
    query = f"SELECT coalesce(avg(CAST({holds} AS INTEGER)), 0) FROM {_relation_of(texts)}"
    ((share,),) = table.parts[0].workspace.cursor().execute(query).fetchall()
    return float(share)


@dataclass(frozen=True)
class _Evidence:
    only_first: int
    """Cells that only the first spelling can read."""
    only_second: int
    ambiguous: str | None = None
    """A cell that both read, differently."""

    @property
    def exists(self) -> bool:
        return bool(self.only_first or self.only_second)

    @property
    def leader(self) -> int:
        return int(self.only_second > self.only_first)

    @property
    def winner(self) -> int | None:
        fewer, more = sorted((self.only_first, self.only_second))
        return self.leader if more > _CLEAR_MAJORITY * fewer else None

    @property
    def is_conclusive(self) -> bool:
        is_unanimous = bool(self.only_first) != bool(self.only_second)
        return is_unanimous and not self.ambiguous


@dataclass(frozen=True)
class Settled:
    chosen: dict[Part, str]
    """The name of each part's spelling, where anything speaks for one."""
    ambiguous: str | None
    """A cell that could still be read either way."""


def settle(
    table: Table, parts: Sequence[Part], column: str, spellings: Mapping[str, Spelling], shape: str
) -> Settled:
    """Each part's spelling, by its own cells or else by the other parts'.

    The first rows usually decide. Only when they do not is every cell of `shape` consulted.
    """
    found = {}
    for part in parts:
        evidence = _evidence(part, _relation_of(table.sample_of(part)[fold(column)]), spellings)
        if not evidence.is_conclusive:
            whole = f"(SELECT DISTINCT {part.cell(column).text} AS x {part.sound_rows} AND {shape})"
            evidence = _evidence(part, whole, spellings)
        found[part] = evidence
    pooled = _Evidence(
        sum(each.only_first for each in found.values()),
        sum(each.only_second for each in found.values()),
    )
    names = list(spellings)
    chosen, ambiguous = {}, None
    for part, evidence in found.items():
        winner = evidence.winner if evidence.exists else pooled.winner
        if winner is not None:
            chosen[part] = names[winner]
        elif evidence.ambiguous:
            ambiguous = evidence.ambiguous
        elif evidence.exists:
            chosen[part] = names[evidence.leader]
    return Settled(chosen, ambiguous)


def _evidence(part: Part, relation: str, spellings: Mapping[str, Spelling]) -> _Evidence:
    first, second = (spelling(SAMPLED) for spelling in spellings.values())
    counts = "count(a) FILTER (b IS NULL), count(b) FILTER (a IS NULL), min(x) FILTER (a <> b)"
    query = f"SELECT {counts} FROM (SELECT x, {first} AS a, {second} AS b FROM {relation})"
    ((only_first, only_second, ambiguous),) = part.query(query)
    return _Evidence(only_first, only_second, ambiguous)


# How a column writes its numbers.

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]+)?")
_BY_DECIMAL_MARK = {mark: partial(values.as_number, mark=mark) for mark in ".,"}


def _is_a_number(cell: Cell) -> str:
    """Give SQL for whether a cell is a number under either decimal mark."""
    either = (values.is_usable_number(read(cell)) for read in _BY_DECIMAL_MARK.values())
    return f"({' OR '.join(either)})"


def is_numeric(table: Table, column: str) -> bool:
    """Planning the query takes longer than reading the sample, so plain digits are spared it."""
    texts = table.sample(column)
    if (spread := _spread_of(texts)) and all(map(_PLAIN_NUMBER.fullmatch, spread)):
        return True
    return share_of(table, texts, _is_a_number(SAMPLED)) > 0.8


def sampled_counts(table: Table, column: str) -> list[float]:
    """Give the sample's numbers, or none unless the column is one of numbers.

    They are read as counts are, so 1.234 and 1,234 are both whole. Any other cell gives 0.
    """
    if not (table.present(column) and is_numeric(table, column)):
        return []
    point, comma = (read(SAMPLED) for read in _BY_DECIMAL_MARK.values())
    cells = f"unnest(CAST([{literals(table.sample(column))}] AS VARCHAR[])) AS cells(x)"
    query = f"SELECT coalesce(greatest({point}, {comma}), 0) FROM {cells}"
    return [number for (number,) in table.parts[0].workspace.cursor().execute(query).fetchall()]


def holds_a_number(table: Table, column: str) -> bool:
    """Whether any cell at all is a number, as in a long table where others are labels."""
    return table.remembered(
        ("a number", column), lambda: table.has_row(lambda part: _is_a_number(part.cell(column)))
    )


def number_sql(
    table: Table, column: str, decimal: str | None, *, is_count: bool = False
) -> dict[Part, str]:
    """Give each part's SQL for the column's numbers."""
    marks = decimal_marks(table, column, decimal, is_count=is_count)
    return {part: values.as_number(part.cell(column), mark) for part, mark in marks.items()}


def decimal_marks(
    table: Table, column: str, decimal: str | None, *, is_count: bool = False
) -> dict[Part, str]:
    """Give each part's decimal mark. In a count, 10,000 can only be ten thousand."""

    def work() -> dict[Part, str]:
        _require_one_currency(table, column)
        shown = {} if decimal else _marks_shown(table, column, is_count)
        return {part: shown.get(part, decimal or ".") for part in table.parts}

    return table.remembered(("numbers", column, decimal, is_count), work)


def _require_one_currency(table: Table, column: str) -> None:
    amounts = [text for text in table.sample(column) if re.search(r"\d", text)]
    signs = set(re.findall("[$€£¥₹]", "".join(amounts)))
    if len(signs) > 1:
        raise refusal("mixed_currencies", column=column, signs=sorted(signs))


def _marks_shown(table: Table, column: str, is_count: bool) -> dict[Part, str]:
    """A point is a decimal point, unless a comma, or a semicolon for a separator, casts doubt."""
    parts = [part for part in table.parts if part.has(column) and part.may_hold_commas]
    parts = [part for part in parts if part.cell(column).kind == "text"]
    settled = settle(table, parts, column, _BY_DECIMAL_MARK, "regexp_matches(x, '[.,]')")
    if not settled.ambiguous:
        return settled.chosen
    if any(part.delimiter == ";" for part in parts):
        is_doubtful = True
    elif "," in settled.ambiguous:
        is_doubtful = not is_count
    else:
        is_doubtful = _has_commas(parts, column)
    if is_doubtful:
        facts = {"column": column, "example": settled.ambiguous}
        raise question("which_decimal", option="decimal", choices=_BY_DECIMAL_MARK, **facts)
    return settled.chosen


def _has_commas(parts: Sequence[Part], column: str) -> bool:
    return any(
        part.query(
            f"SELECT 1 {part.sound_rows} AND contains({part.cell(column).text}, ',') LIMIT 1"
        )
        for part in parts
    )


# Where dates without a year begin. Until a year is chosen, they are all in the leap year 2000.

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


# How a column writes its times.

_LEAST_SHARE = 0.5
_PAST_MIDNIGHT = (
    r":(?!00)",  # Minutes or seconds.
    r"[ T](?!0?0:)\d\d?:",  # An hour.
    r"^\d{5}[.,]\d*[1-9]",  # A spreadsheet's day, with a fraction.
    r"^\d{8}T?(?!0{6})\d{6}$",  # A stamp without marks.
)
_ORDERS = {"dmy": "day first", "mdy": "month first"}
_BY_DATE_ORDER = {
    order: partial(times.ticks, kind=times.DATES, timezone="UTC", order=order) for order in _ORDERS
}


@dataclass(frozen=True, kw_only=True)
class TimeSpelling:
    sql: dict[Part, str]
    """Each part has its SQL for the column's ticks."""
    in_utc: dict[Part, str]
    """The same on the clock of UTC. A time that names no zone, and has none stated, is unmoved."""
    kinds: set[str]
    orders: set[str]
    """The orders of day and month that the cells themselves showed."""
    start: date | None
    """Dates without a year are taken to begin on this day."""
    utc_by: str | None
    """The tracker whose times were taken for UTC, and converted."""

    @property
    def is_numbered(self) -> bool:
        return times.NUMBERED in self.kinds

    @property
    def details(self) -> list[str]:
        """What was decided of the column, unless it is plain."""
        details = sorted(self.kinds) + sorted(_ORDERS[order] for order in self.orders)
        return [] if details in ([times.DATES], [times.NUMBERED]) else details


def time_kind(table: Table, texts: Sequence[str]) -> str | None:
    """The kind of time that most of these cells are, if any."""
    present = without_missing(texts)
    in_iso = sum(bool(re.match(r"\d{4}-\d\d-\d\d", text)) for text in present)
    if in_iso > _LEAST_SHARE * len(present):
        return times.DATES
    for kind in times.KINDS:
        is_plausible = f"coalesce({rough_ticks(SAMPLED, kind)} BETWEEN -3e15 AND 1e16, false)"
        if share_of(table, present, is_plausible) > _LEAST_SHARE:
            return kind
    return None


def rough_ticks(cell: Cell, kind: str) -> str:
    """SQL for a time, before the zone and the order of day and month are known."""
    if kind == times.DATES:
        return f"coalesce({', '.join(read(cell) for read in _BY_DATE_ORDER.values())})"
    return times.ticks(cell, kind, "UTC")


def time_spelling(
    table: Table, column: str, data: DataPlan, zone: str | None = None
) -> TimeSpelling:
    """`zone` is that of the table's own clock, where it is not the plan's."""
    key = ("times", column, data.date_order, data.timezone, zone)
    return table.remembered(key, partial(_time_spelling, table, column, data, zone))


def _time_spelling(table: Table, column: str, data: DataPlan, zone: str | None) -> TimeSpelling:
    samples = {part: table.sample_of(part).get(fold(column), []) for part in table.parts}
    kind_of = {
        part: times.DATES if part.cell(column).is_time else time_kind(table, texts)
        for part, texts in samples.items()
    }
    kinds = {kind for kind in kind_of.values() if kind}
    example = next(filter(None, table.sample(column)), "")
    if not kinds or (times.NUMBERED in kinds and len(kinds) > 1):
        raise refusal("unreadable_times", column=column, example=example)
    orders = {} if data.date_order else _date_orders(table, column, samples)
    start = first_day(table, column, date.today()) if times.YEARLESS in kinds else None
    is_utc = not zone and data.timezone != "UTC" and _is_silently_utc(table, column)
    is_by_clock = not kinds & {times.NUMBERED} and _has_clock(table, column)
    own_zone = "UTC" if is_utc else (zone if is_by_clock else None) or data.timezone

    def ticks(part: Part, zone: str) -> str:
        kind, order = kind_of[part] or min(kinds), orders.get(part, data.date_order)
        return times.ticks(
            part.cell(column), kind, zone, order=order, start=str(start), example=example
        )

    sql, utc = ({part: ticks(part, each) for part in kind_of} for each in (own_zone, "UTC"))
    if own_zone not in ("UTC", data.timezone):
        for part, own in sql.items():
            utc[part] = f"IF({utc[part]} <> {own}, {utc[part]}, {times.to_utc(own, own_zone)})"
    if own_zone != data.timezone:
        sql = {part: times.from_utc(each, data.timezone) for part, each in utc.items()}
    return TimeSpelling(
        sql=sql,
        in_utc=utc,
        kinds=kinds,
        orders=set(orders.values()),
        start=start,
        utc_by=tracker_of(table).name if is_utc else None,
    )


def _has_clock(table: Table, column: str) -> bool:
    """A date without a time of day has no zone to convert from."""
    past_midnight = re.compile("|".join(_PAST_MIDNIGHT))
    return any(map(past_midnight.search, table.sample(column)))


def _is_silently_utc(table: Table, column: str) -> bool:
    return _has_clock(table, column) and bool(ranked([column], list(tracker_of(table).in_utc)))


def _date_orders(table: Table, column: str, samples: dict[Part, list[str]]) -> dict[Part, str]:
    is_slashed = re.compile(rf"(^| ){times.SLASHED}").search
    slashed = [part for part, texts in samples.items() if any(map(is_slashed, texts))]
    settled = settle(table, slashed, column, _BY_DATE_ORDER, "true")
    if settled.ambiguous:
        facts = {"column": column, "example": settled.ambiguous}
        raise question("which_date_order", option="date_order", choices=_ORDERS, **facts)
    return settled.chosen
