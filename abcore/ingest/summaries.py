"""Summaries by look: count, mean and variance, or trials and successes; arms in rows or side by side."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

import numpy as np

from abcore.arrays import Floats
from abcore.errors import InputError, listing, quoted
from abcore.events import Summaries
from abcore.ingest import guess, numbers, times
from abcore.ingest.account import LINE_BITS, Ledger, Reason
from abcore.ingest.labels import BLANK, Labels, folded, natural_order
from abcore.ingest.layout import is_none
from abcore.ingest.projection import passes, require_columns
from abcore.ingest.reading import Reading, check_arms, check_bad_rows, timeline_of, unit_of
from abcore.ingest.scan import window_of
from abcore.ingest.spelling import number_readings, time_readings
from abcore.ingest.summary_columns import SummaryColumns
from abcore.ingest.table import Table
from abcore.ingest.vocabulary import TOTALS
from abcore.notes import Note
from abcore.options import Options
from abcore.options.analysis import NO_COLUMN
from abcore.options.declare import flag_of
from abcore.timeline import DAY, period_of

MAX_SUMMARY_ROWS = 1_000_000
_NEED_USERS = ("user", "event", "covariate", "cap", "window", "by", "cohort", "metrics", "drop_duplicates")
_STEPS_THAT_SETTLE = 5
_GROWTH_THAT_SETTLES = 3


@dataclass(frozen=True)
class _Row:
    place: int
    ticks: int
    users: float
    mean: float
    variance: float
    fault: str | None


def _where(table: Table, place: int) -> str:
    return f"Line {place & ((1 << LINE_BITS) - 1):,} of {quoted(table.parts[place >> LINE_BITS].name)}"


def _row(place: int, ticks: int, cells: dict[str, float]) -> _Row:
    users, fault = cells["users"], None
    if "successes" in cells:
        mean = cells["successes"] / users if users else 0
        variance = mean * (1 - mean) * users / (users - 1) if users > 1 else 0
        if not 0 <= cells["successes"] <= users or cells["successes"] % 1:
            fault = f"{cells['successes']:g} successes out of {users:g} users"
    else:
        mean, variance = cells["mean"], cells["variance"] if "variance" in cells else cells["sd"] * abs(cells["sd"])
        fault = "a negative variance" if variance < 0 else None
    if users < 0 or users % 1:
        fault = f"a count of {users:g} users"
    return _Row(place, ticks, users, mean, variance, fault)


def _read_series(
    table: Table, columns: SummaryColumns, options: Options, time: str | None, today: date, ledger: Ledger
) -> tuple[dict[str, list[_Row]], bool]:
    """Each arm's rows in order of time, and whether time is numbered."""
    names = sorted(columns.all)
    require_columns(table, names + [name for name in (time, options.arm) if name])
    counts = {roles.get(role) for roles in columns.by_arm.values() for role in ("users", "successes")}
    values = [number_readings(table, name, options, is_count=name in counts) for name in names]
    reading = time_readings(table, time, options, today) if time else None
    is_numbered = bool(reading and reading.is_numbered)
    start, end = window_of(options, bool(time), is_numbered)
    labels, series, left = Labels(options.arm or "", "arm"), defaultdict(list), []
    for number, part in enumerate(table.parts):
        select = [f"{reading.sql[number] if reading else 0} AS ticks", f"{part.problem} AS problem_code"]
        select += [
            f"{passes(part, options.where)} AS passes",
            f"coalesce({part.cell(options.arm or '').text}, '') AS arm",
        ]
        select += [f"{value[number]} AS v{i}" for i, value in enumerate(values)]
        select.append(f"({' OR '.join(numbers.is_missing(part.cell(name)) for name in names)}) AS has_blank")
        for batch, lines in table.database.batches(part, ", ".join(select)):
            for row, place in zip(batch.to_pylist(), (lines + (number << LINE_BITS)).tolist(), strict=True):
                cells = {name: row[f"v{i}"] for i, name in enumerate(names)}
                reasons = {
                    Reason.FOOTER: folded(row["arm"]) in TOTALS,
                    Reason.FILTERED: not row["passes"],
                    Reason.EXCLUDED_ARM: folded(row["arm"]) in map(folded, options.exclude_arm),
                    Reason.BLANK_CELL: row["has_blank"] or (options.arm and not row["arm"].strip()),
                    Reason.BAD_TIME: row["ticks"] is None or not times.EARLIEST < row["ticks"] < times.LATEST,
                    Reason.BAD_VALUE: not all(
                        cell is not None and abs(cell) < numbers.LARGEST for cell in cells.values()
                    ),
                    Reason.BEFORE_START: (row["ticks"] or 0) < start,
                    Reason.AFTER_END: (row["ticks"] or 0) >= end,
                }
                reason = row["problem_code"] or next((reason for reason, holds in reasons.items() if holds), 0)
                for arm, roles in () if reason else columns.by_arm.items():
                    if (code := labels.code(arm or row["arm"], 1)) == BLANK:
                        reason = Reason.BLANK_CELL
                    elif folded(arm) not in map(folded, options.exclude_arm):
                        series[code].append(_row(place, row["ticks"], {r: cells[c] for r, c in roles.items()}))
                left.append((reason, place))
    ledger.enter(*np.array(left, np.int64).reshape(-1, 2).T)
    return {labels.names[code]: sorted(rows, key=lambda row: row.ticks) for code, rows in series.items()}, is_numbered


def _require_one_series(table: Table, series: dict[str, list[_Row]], options: Options, taken: list[str]) -> None:
    twice = next((b for rows in series.values() for a, b in pairwise(rows) if a.ticks == b.ticks), None)
    if twice is None:
        return
    for column in (column for column in table.columns if column not in taken):
        found: set[str] = set()
        for part in table.parts:
            query = f"SELECT DISTINCT trim({part.cell(column).text}) FROM {part.relation} WHERE {part.problem} = 0"
            found |= {
                row[0]
                for row in table.database.rows(part, f"{query} AND {passes(part, options.where)} LIMIT 501")
                if row[0]
            }
        if 1 < len(found) <= 500:
            choices = [f"{column}={label}" for label in sorted(found, key=natural_order)]
            raise guess.ask("where", f"The file holds several series of summaries. Which {quoted(column)}?", choices)
    raise InputError(
        f"{_where(table, twice.place)} is a second summary for the same arm and time. Remove one; "
        "or, if rows are users, name --user."
    )


def _counts(series: dict[str, list[_Row]], columns: SummaryColumns) -> str:
    steps = [b.users - a.users for rows in series.values() for a, b in pairwise(rows)]
    rising, falling = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    if not steps or any("cum" in name.lower() for name in columns.all):
        return "cumulative"
    if falling >= max(len(steps) / 4, 1):
        return "by-period"
    # Daily traffic can rise steadily too, but seldom to several times what it was, day after day without a dip.
    has_multiplied = all(rows[-1].users >= _GROWTH_THAT_SETTLES * rows[0].users for rows in series.values())
    if has_multiplied and rising >= max(0.8 * len(steps), _STEPS_THAT_SETTLE * len(series)):
        return "cumulative"
    question = "Does each row count everyone so far (cumulative), or only that period's users?"
    raise guess.ask("counts", question, ["cumulative", "by-period"])


def _running(table: Table, rows: list[_Row], is_cumulative: bool, is_binary: bool) -> list[_Row]:
    if wrong := next((row for row in rows if row.fault), None):
        raise InputError(
            f"{_where(table, wrong.place)} has {wrong.fault}, which cannot be. Mend it, or check --summary."
        )
    if is_cumulative:
        for before, row in pairwise(rows):
            if row.users < before.users or (is_binary and row.users * row.mean < before.users * before.mean - 0.5):
                raise InputError(
                    f"{_where(table, row.place)} has a cumulative count that falls, which cannot be. Mend it, stop "
                    "before it with --end, or use --counts by-period if each row is one period."
                )
        return rows
    totals, users, mean, squares = [], 0.0, 0.0, 0.0
    for row in rows:
        weight = row.users / max(users + row.users, 1)
        squares += row.variance * max(row.users - 1, 0) + (row.mean - mean) ** 2 * users * weight
        users, mean = users + row.users, mean + (row.mean - mean) * weight
        totals.append(replace(row, users=users, mean=mean, variance=squares / max(users - 1, 1)))
    return totals


def read_summaries(table: Table, columns: SummaryColumns, given: Options, today: date) -> Reading:
    if unusable := [flag_of(name) for name in _NEED_USERS if getattr(given, name)]:
        raise InputError(
            f"{', '.join(unusable)} needs each user's own rows, and this file holds summaries. Leave it out."
        )
    if sum(part.rows for part in table.parts) > MAX_SUMMARY_ROWS:
        raise InputError(f"Summaries are limited to {MAX_SUMMARY_ROWS:,} rows. Export one experiment, or name --user.")
    where = tuple((table.find(column, "where"), label) for column, label in given.where)
    taken, guessed = [*columns.all, *(column for column, _ in where)], {}
    if not given.summary:
        guessed["summary"] = ",".join(f"{role}={name}" for role, name in columns.stated)
    arm = None
    if "" in columns.by_arm:
        arm = table.find(given.arm, "arm") if given.arm else guessed.setdefault("arm", guess.arm_column(table, taken))
    if given.time:
        time = None if is_none(table, given.time) else table.find(given.time, "time")
    else:
        time = guess.time_column(table, (), [*taken, arm or ""], is_summary=True)
        guessed["time"] = time or NO_COLUMN
    options = replace(
        given, arm=arm, time=time or NO_COLUMN, where=where, summary=columns.stated, value=(), denominator=None
    )
    options = replace(options, metric=None) if given.metric == "ratio" and given.denominator else options
    taken += [arm or "", time or ""]
    guess.require_one_experiment(table, taken)

    ledger, rows = Ledger(), sum(part.rows for part in table.parts)
    series, is_numbered = _read_series(table, columns, options, time, today, ledger)
    notes = check_bad_rows(ledger, [table], rows, options)
    if not series:
        filters = f" matches {listing('='.join(pair) for pair in where)} and" if where else ""
        raise InputError(f"No row{filters} has all of {listing(sorted(columns.all))}. Check --where and --summary.")
    arms = sorted(series, key=natural_order)
    check_arms(arms, options)
    _require_one_series(table, series, options, [name for name in taken if name not in dict(where)])
    counts = given.counts or guessed.setdefault("counts", _counts(series, columns))
    if counts == "cumulative" and options.start:
        raise InputError("--start cannot take earlier users out of cumulative summaries. Leave it out.")
    ticks = sorted({row.ticks for rows_of_arm in series.values() for row in rows_of_arm})
    is_date_only = not is_numbered and not any(tick % DAY for tick in ticks)
    is_weekly = is_date_only and len(ticks) > 2 and math.gcd(*(b - a for a, b in pairwise(ticks))) % (7 * DAY) == 0
    unit = unit_of(options, bool(time), is_numbered, is_weekly, is_date_only)
    timeline = timeline_of(
        {period_of(tick, unit): 1 for tick in ticks}, unit, options, ticks[-1] + (DAY - 1) * is_date_only
    )

    arrays: Floats = np.zeros((3, len(arms), timeline.count))
    counted = set()
    for index, name in enumerate(arms):
        running = _running(table, series[name], counts == "cumulative", columns.is_binary)
        for period, row in {period_of(row.ticks, unit): row for row in running}.items():
            arrays[:, index, period - timeline.first :] = [[row.users], [row.mean], [row.variance]]
            counted.add(row.place)
    if counts == "cumulative":
        passed_over = np.array(sorted({row.place for each in series.values() for row in each} - counted), np.int64)
        ledger.enter(np.full(len(passed_over), Reason.SUPERSEDED), passed_over)
    else:
        said = (
            "The rows count each period's users. A user who returns is counted again, which makes the band too narrow."
        )
        notes.append(Note("returning_users", said))
    if timeline.is_dated and not given.every:
        guessed["every"] = unit
    account = ledger.account(tuple(part.name for part in table.parts), rows - sum(ledger.counts.values()))
    options = replace(options, counts=counts, every=unit if timeline.is_dated else None)
    data = Summaries(arrays[0], arrays[1], arrays[2], tuple(arms), timeline)
    return Reading(
        data,
        options,
        guessed,
        ("conversion" if columns.is_binary else "mean",),
        account,
        tuple(notes),
        ledger,
        (table,),
    )
