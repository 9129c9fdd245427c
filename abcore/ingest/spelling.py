"""Which spelling a column uses. A reading fails on any cell that speaks against it, so nothing is misread quietly."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

from abcore.errors import InputError, listing, quoted
from abcore.ingest import numbers, times
from abcore.ingest.table import Cell, Part, Table, fold, literal
from abcore.options import Options

Reading = Callable[[Cell], str]
_SAMPLED = 300
_LEAST_SHARE = 0.5


def _values(texts: Sequence[str]) -> str:
    """A spread of a sample's distinct cells, as a relation with one column x."""
    distinct = [text[:100] for text in dict.fromkeys(texts) if fold(text) not in numbers.MISSING]
    chosen = distinct[:: len(distinct) // _SAMPLED + 1]
    return f"(SELECT unnest(CAST([{', '.join(map(literal, chosen))}] AS VARCHAR[])) AS x)"


def _share(table: Table, texts: Sequence[str], holds: str) -> float:
    query = f"SELECT coalesce(avg(CAST({holds} AS INTEGER)), 0) FROM {_values(texts)}"
    return float(table.database.cursor().execute(query).fetchall()[0][0])


def is_numeric(table: Table, column: str) -> bool:
    either = " OR ".join(numbers.is_usable(numbers.number(Cell("x"), mark)) for mark in ".,")
    return _share(table, table.sample(column), f"({either})") > 0.8


def time_kind(table: Table, texts: Sequence[str]) -> str | None:
    """The kind of time that most of these cells are, if any."""
    present = [text for text in texts if fold(text) not in numbers.MISSING]
    if present and sum(bool(re.match(r"\d{4}-\d\d-\d\d", text)) for text in present) > _LEAST_SHARE * len(present):
        return "dates"
    for kind in times.KINDS:
        readings = [
            times.ticks(Cell("x"), kind, "UTC", order=order) for order in ("dmy", "mdy")[: 1 + (kind == "dates")]
        ]
        plausible = f"coalesce(coalesce({', '.join(readings)}) BETWEEN -3e15 AND 1e16, false)"
        if _share(table, present, plausible) > _LEAST_SHARE:
            return kind
    return None


@dataclass(frozen=True)
class _Evidence:
    only: tuple[int, int]
    """Cells that only the first, and only the second, reading can read."""
    ambiguous: str | None
    """A cell that both read, differently."""

    @property
    def winner(self) -> int | None:
        return None if min(self.only) * 20 >= max(self.only) else int(self.only[1] > self.only[0])


def _evidence(table: Table, part: Part, relation: str, readings: Sequence[Reading]) -> _Evidence:
    first, second = (reading(Cell("x")) for reading in readings)
    counts = "count(a) FILTER (b IS NULL), count(b) FILTER (a IS NULL), min(x) FILTER (a <> b)"
    query = f"SELECT {counts} FROM (SELECT x, {first} AS a, {second} AS b FROM {relation})"
    ((only_first, only_second, ambiguous),) = table.database.rows(part, query)
    return _Evidence((only_first, only_second), ambiguous)


def _settle(
    table: Table, parts: Sequence[Part], column: str, readings: Mapping[str, Reading], shape: str
) -> tuple[dict[int, str], str | None]:
    """Each part's reading, by its own cells or else by the other parts'; and a cell that stays ambiguous, if any.

    The first rows usually decide. Only when they do not is every cell that matches `shape` consulted.
    """
    names, functions = list(readings), list(readings.values())
    found = {}
    for part in parts:
        evidence = _evidence(table, part, _values(table.sample_of(part)[fold(column)]), functions)
        if evidence.winner is None or evidence.ambiguous or min(evidence.only):
            text = part.cell(column).text
            whole = f"(SELECT DISTINCT {text} AS x FROM {part.relation} WHERE {part.problem} = 0 AND {shape})"
            evidence = _evidence(table, part, whole, functions)
        found[id(part)] = evidence
    pooled = _Evidence((sum(e.only[0] for e in found.values()), sum(e.only[1] for e in found.values())), None)
    chosen, ambiguous = {}, None
    for key, evidence in found.items():
        winner = pooled.winner if evidence.winner is None and not any(evidence.only) else evidence.winner
        if winner is None and evidence.ambiguous:
            ambiguous = evidence.ambiguous
        elif winner is not None or any(evidence.only):
            chosen[key] = names[int(evidence.only[1] > evidence.only[0]) if winner is None else winner]
    return chosen, ambiguous


def number_readings(table: Table, column: str, options: Options, *, is_count: bool = False) -> list[str]:
    """For each part, SQL for the column's numbers. In a count, 10,000 can only be ten thousand."""
    sample = [text for text in table.sample(column) if re.search(r"\d", text)]
    signs = {sign for text in sample for sign in re.findall("[$€£¥₹]", text)}
    if len(signs) > 1:
        raise InputError(
            f"The column {quoted(column)} mixes currencies ({listing(sorted(signs))}). Convert them to one."
        )
    marks: dict[int, str] = {}
    if not options.decimal:
        doubtful = [p for p in table.parts if p.has(column) and p.cell(column).kind == "text" and p.may_hold_commas]
        readings = {mark: lambda cell, mark=mark: numbers.number(cell, mark) for mark in ".,"}
        # A point is taken as a decimal point, unless a comma or a semicolon for a separator gives cause for doubt.
        is_european = any(part.delimiter == ";" for part in doubtful)
        marks, ambiguous = _settle(table, doubtful, column, readings, "regexp_matches(x, '[.,]')")
        is_settled = not ambiguous or (is_count and "," in ambiguous and not is_european)
        if not is_settled and ("," in str(ambiguous) or is_european or _has_commas(table, doubtful, column)):
            raise InputError(
                f"In the column {quoted(column)}, {quoted(ambiguous)} could have a decimal mark or a thousands mark. "
                "Say which is the decimal mark with --decimal . or --decimal ,",
                option="decimal",
                choices=".,",
                question=f"Which is the decimal mark in a number such as {quoted(ambiguous)}?",
            )
    return [numbers.number(part.cell(column), marks.get(id(part), options.decimal or ".")) for part in table.parts]


def _has_commas(table: Table, parts: Sequence[Part], column: str) -> bool:
    query = "SELECT 1 FROM {} WHERE {} = 0 AND contains({}, ',') LIMIT 1"
    return any(table.database.rows(p, query.format(p.relation, p.problem, p.cell(column).text)) for p in parts)


@dataclass(frozen=True)
class TimeReading:
    sql: list[str]
    is_numbered: bool
    described: str


def time_readings(table: Table, column: str, options: Options, today: date) -> TimeReading:
    kinds = {}
    for part in table.parts:
        texts = table.sample_of(part).get(fold(column), [])
        is_typed = part.cell(column).kind in ("naive time", "instant")
        kinds[id(part)] = "dates" if is_typed else time_kind(table, texts)
    known = {kind for kind in kinds.values() if kind}
    if not known or ("numbered periods" in known and len(known) > 1):
        example = next(filter(None, table.sample(column)), "")
        raise InputError(
            f"The column {quoted(column)} does not hold one kind of time that can be read (it starts with "
            f"{quoted(example)}). Write dates as 2026-03-01, or name another column with --time."
        )
    slashed = [
        part
        for part in table.parts
        if not options.date_order
        and any(re.search(rf"(^| ){times.SLASHED}", t) for t in table.sample_of(part).get(fold(column), []))
    ]
    readings = {
        order: lambda cell, order=order: times.ticks(cell, "dates", "UTC", order=order) for order in ("dmy", "mdy")
    }
    orders, ambiguous = _settle(table, slashed, column, readings, "true")
    if ambiguous:
        raise InputError(
            f"In the column {quoted(column)}, {quoted(ambiguous)} could have the day or the month first. "
            "Say which with --date-order dmy or --date-order mdy.",
            option="date_order",
            choices=("dmy", "mdy"),
            question=f"Does a date such as {quoted(ambiguous)} have the day or the month first?",
        )
    start = _first_day(table, column, today).isoformat() if "dates without a year" in known else "2000-01-01"
    sql = [
        times.ticks(
            part.cell(column),
            kinds[id(part)] or min(known),
            options.timezone,
            order=orders.get(id(part), options.date_order),
            start=start,
        )
        for part in table.parts
    ]
    words = {"dmy": "day first", "mdy": "month first"}
    details = sorted(known) + sorted({words[order] for order in orders.values()})
    described = ", ".join(details) + (f", taken to start on {start}" if "dates without a year" in known else "")
    return TimeReading(sql, "numbered periods" in known, described)


def _first_day(table: Table, column: str, today: date) -> date:
    """Where dates without a year begin: by file order, in the latest past year that fits any weekday given."""
    texts: dict[datetime, str] = {}
    starts = []
    for part in table.parts:
        cell = part.cell(column).text
        select = f"date_trunc('day', {times.yearless(cell)}) AS day, {cell} AS text"
        rows = [row for batch, _ in table.database.batches(part, select) for row in batch.to_pylist() if row["day"]]
        days = [row["day"] for row in rows]
        texts |= {row["day"]: row["text"] for row in rows}
        turns = sum(after < before for before, after in pairwise(days))
        if days and turns <= 1 and len(set(days)) > 2:
            if turns and days[-1] >= days[0] and max(b - a for a, b in pairwise(sorted(days))) < timedelta(days=100):
                raise InputError(f"The dates in {quoted(column)} have no year and span more than one. Add the years.")
            starts.append(days[0])
    ordered = sorted(texts)
    gaps = {day: (day - before).days % 366 for before, day in zip(ordered[-1:] + ordered, ordered, strict=False)}
    first = max(starts or ordered, key=gaps.__getitem__)
    first = first if gaps[first] > 1 else max(ordered, key=gaps.__getitem__)
    span, weekday = timedelta(days=-gaps[first] % 366), fold(texts[first])[:3]
    for year in range(today.year, today.year - 40, -1):
        try:
            start = date(year, first.month, first.day)
        except ValueError:
            continue
        if start + span <= today + timedelta(days=1) and weekday not in set(times.WEEKDAYS) - {
            times.WEEKDAYS[start.weekday()]
        }:
            return start
    raise InputError(f"The dates in {quoted(column)} fit no recent year. Add the years.")
