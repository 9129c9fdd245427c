"""The SQL that turns a file's cells into typed rows, each with the reason, if any, to leave it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from abcore.errors import InputError, quoted
from abcore.events import covariate_key, denominator_key, value_key
from abcore.ingest import numbers, times
from abcore.ingest import vocabulary as words
from abcore.ingest.account import Reason
from abcore.ingest.labels import folded
from abcore.ingest.layout import Layout, denominator_of
from abcore.ingest.spelling import TimeReading, number_readings, time_readings
from abcore.ingest.table import MISSING_CELL, Cell, Part, Table, fold, literal
from abcore.options.analysis import PRE_EXPOSURE
from abcore.options.values import Pair

FROM_THE_START = -(2**62)
"""The time of an assignment that has none."""
_NO_ID = "'', 'null', 'NULL', 'Null', 'None', 'NA', 'N/A', 'n/a', '#N/A', 'nan', 'NaN', '\\N'"
_NOT_RECORDED = "CAST('nan' AS DOUBLE)"


@dataclass(frozen=True)
class Measure:
    """A number taken from each row: a column's value or else 1, on the rows that match `event`."""

    column: str | None
    event: Pair | None = None
    is_trait: bool = False


def measures_of(layout: Layout, events: Table) -> dict[str, tuple[Measure, ...]]:
    """What each key of `Events` is read from. Only a wide panel has more than one measure under a key."""
    found: dict[str, tuple[Measure, ...]] = {}
    for each in layout.options.measurements:
        found[value_key(each)] = tuple(Measure(column, each.event) for column in each.value or (None,))
        if each.denominator:
            column, label = denominator_of(events, each.denominator)
            found[denominator_key(each)] = (Measure(None, (column, label)) if label else Measure(column, each.event),)
        if each.covariate and each.covariate != PRE_EXPOSURE:
            found[covariate_key(each)] = (Measure(each.covariate, is_trait=True),)
    return found


def matches(cell: Cell, label: str) -> str:
    wanted = folded(label)
    spellings = [wanted, fold(label), *([f"{wanted}.0", f"{wanted},0"] if wanted.isdigit() else [])]
    return f"coalesce(lower(trim({cell.text})) IN ({', '.join(map(literal, spellings))}), false)"


def _is_blank(cell: Cell) -> str:
    return f"coalesce(trim({cell.text}) IN ('', 'null', 'NULL', '\\N'), true)"


def passes(part: Part, where: Sequence[Pair], arm: Cell | None = None) -> str:
    """Labels for one column are alternatives. Given `arm`, a row with no arm passes where it is blank: trackers
    name the experiment on exposure rows only."""
    tests = []
    for column in dict.fromkeys(column for column, _ in where):
        cell = part.cell(column)
        either = [matches(cell, label) for other, label in where if other == column]
        if arm and (arm is not MISSING_CELL or words.ranked([column], words.EXPERIMENT)):
            either.append(f"({_is_blank(cell)} AND {_is_blank(arm)})")
        tests.append(f"({' OR '.join(either)})")
    return " AND ".join(tests) or "true"


def require_columns(table: Table, columns: Sequence[str]) -> None:
    for part in table.parts:
        for column in columns:
            if not part.has(column):
                raise InputError(
                    f"{quoted(part.name)} has no column {quoted(column)}, which the other files have. Give it that "
                    "column, or leave the file out. If it holds who is in which arm, give it as --assignments."
                )


@dataclass(frozen=True)
class Projection:
    """For each part of a table, the columns to select and the relation to select them from."""

    queries: list[tuple[str, str]]
    time: TimeReading | None


def project(table: Table, layout: Layout, measures: Sequence[Measure], today: date, *, role: str) -> Projection:
    """`role` is "log", or "events" and "assignments" when there are two tables.

    The columns are key, print (a hash of the row but for its user and arm), arm, segment, time, reason, and
    m0, m1, ... by measure.
    """
    options, is_assignments = layout.options, role == "assignments"
    user, time = (layout.assigned_user, layout.exposure_time) if is_assignments else (layout.user, layout.time)
    arm_column = None if role == "events" else table.named(options.arm or "")
    read = [m for m in measures if (m.is_trait and table.named(m.column or "")) or not (m.is_trait or is_assignments)]
    needed = [*user, *([time] if time else []), *([arm_column] if arm_column else [])]
    require_columns(table, needed + [m.column for m in read[:1] if m.column and table.parts[0].delimiter])
    reading = time_readings(table, time, options, today) if time else None
    values = {column: number_readings(table, column, options) for column in {m.column for m in read} if column}
    where = [(column, label) for column, label in options.where if table.named(column)]
    queries = []
    for index, part in enumerate(table.parts):
        arm = part.cell(arm_column) if arm_column else MISSING_CELL if role == "events" else Cell("'everyone'")
        ticks = reading.sql[index] if reading else str(FROM_THE_START if is_assignments else 0)
        inner = [f"CAST({ticks} AS BIGINT) AS ticks"]
        inner += [f"{_id(part.cell(column))} AS u{i}" for i, column in enumerate(user)]
        outer, bad_value = [], ["false"]
        for i, measure in enumerate(measures):
            if measure not in read:
                outer.append(f"{_NOT_RECORDED} AS m{i}")
                continue
            counts = matches(part.cell(measure.event[0]), measure.event[1]) if measure.event else "true"
            inner.append(f"{values[measure.column][index] if measure.column else '1.0'} AS v{i}")
            usable = numbers.is_usable(f"v{i}")
            outer.append(f"CASE WHEN {counts} AND {usable} THEN CAST(v{i} AS DOUBLE) ELSE {_NOT_RECORDED} END AS m{i}")
            if measure.column:
                missing = numbers.is_missing(part.cell(measure.column))
                bad_value.append(f"CASE WHEN {usable} THEN false ELSE {counts} AND NOT {missing} END")
        no_user = " OR ".join(_is_no_id(f"u{i}") for i in range(len(user))) or "false"
        is_wanted, is_timed = passes(part, where, arm), f"ticks BETWEEN {times.EARLIEST} AND {times.LATEST}"
        # Most rows are plainly sound, and one cheap test spares them the search for a reason. A repeated header
        # fails it, having no readable time.
        is_sound = [is_timed if time else "false", is_wanted]
        is_sound += ["problem = 0"] if part.first_line is None else []
        is_sound += [f"abs(v{i}) < {numbers.LARGEST}" for i, measure in enumerate(measures) if measure in read]
        is_sound += [f"strlen(u{i}) > 4 AND strlen(u{i}) <> 9" for i in range(len(user))]
        reason = f"""CAST(CASE WHEN {" AND ".join(is_sound)} THEN 0
            WHEN {part.problem} <> 0 THEN {part.problem}
            WHEN NOT ({is_wanted}) THEN {Reason.FILTERED}
            WHEN {no_user} THEN {Reason.NO_USER}
            WHEN NOT coalesce({is_timed} OR ticks = {FROM_THE_START}, false) THEN {Reason.BAD_TIME}
            WHEN {" OR ".join(bad_value)} THEN {Reason.BAD_VALUE} ELSE 0 END AS UTINYINT) AS reason"""
        # DuckDB's hash of text can cancel differences that lie 8 bytes apart, so each id is also hashed shifted by 4.
        key = ", ".join(f"u{i}, IF(strlen(u{i}) > 8, '____' || u{i}, NULL)" for i in range(len(user))) or "0"
        # Two rows are the same when all that was read from them is, and the text of every other column too.
        parsed = {part.cell(name).sql for name in (*user, time, arm_column, *(m.column for m in read)) if name}
        whole = [
            "ticks",
            *(f"v{i}" for i, m in enumerate(measures) if m in read),
            *(c for c in part.stored if c not in parsed),
        ]
        outer += [
            f"hash({key}) AS key",
            f"hash({', '.join(whole)}) AS print",
            f"coalesce({arm.text}, '') AS arm",
            "coalesce(ticks, 0) AS time",
            reason,
        ]
        if options.by:
            outer.append(f"coalesce({part.cell(options.by).text}, '') AS segment")
        queries.append((", ".join(outer), f"(SELECT *, {', '.join(inner)} FROM {part.relation})"))
    return Projection(queries, reading)


def _is_no_id(text: str) -> str:
    return (
        f"IF(strlen({text}) > 4, {text} = 'undefined' OR {text} = '(not set)', "
        f"coalesce(list_contains([{_NO_ID}], {text}), true))"
    )


def _id(cell: Cell) -> str:
    """Trimming every id costs as much as parsing the times, so only those that may need it are trimmed."""
    is_padded = f"{cell.sql} < '!' OR ends_with({cell.sql}, ' ') OR contains({cell.sql}, chr(160))"
    return f"IF({is_padded}, trim({cell.sql}), {cell.sql})" if cell.kind == "text" else cell.text
