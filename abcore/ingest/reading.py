"""What reading gives, and the checks that events and summaries share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from abcore.errors import InputError, listing, quoted
from abcore.events import EventLog, Summaries
from abcore.figures import counted, percent
from abcore.ingest import limits
from abcore.ingest.account import LINE_BITS, NOT_DATA, REASONS, UNREADABLE, Account, Ledger, Reason
from abcore.ingest.table import FILE_COLUMN, Part, Table
from abcore.notes import Note
from abcore.options import Options
from abcore.options.analysis import MAX_ARMS, MAX_LOOKS
from abcore.timeline import Timeline


@dataclass(frozen=True)
class Reading:
    data: EventLog | Summaries
    options: Options
    """With every guess about the file made explicit."""
    guessed: dict[str, str]
    usual_metrics: tuple[str, ...]
    """The metric that suits each measurement, for when none is chosen."""
    account: Account
    notes: tuple[Note, ...]
    ledger: Ledger
    tables: tuple[Table, ...]
    duplicates: int = 0


def parts_of(tables: Sequence[Table]) -> list[tuple[Table, Part]]:
    """In the order that numbers a row's place."""
    return [(table, part) for table in tables for part in table.parts]


def rows_at(tables: Sequence[Table], places: Mapping[int, Reason]) -> Iterator[tuple[str, int, str, str]]:
    """The file, line, reason and text of some rows, read again from their files."""
    for number, (table, part) in enumerate(parts_of(tables)):
        wanted = np.array(sorted(p - (number << LINE_BITS) for p in places if p >> LINE_BITS == number))
        if not len(wanted):
            continue
        cells = ", ".join(
            f"coalesce({c.text}, '')" for n, c in part.cells.items() if c.sql in part.stored and n != FILE_COLUMN
        )
        select = f"rtrim(concat_ws(',', {cells}), IF({part.problem} = 0, '', ',')) AS text"
        for batch, lines in table.database.batches(part, select):
            chosen = np.flatnonzero(np.isin(lines, wanted))
            for line, text in zip(lines[chosen].tolist(), batch["text"].take(chosen).to_pylist(), strict=True):
                yield part.name, line, REASONS[places[(number << LINE_BITS) + line]], text
            if len(lines) and lines[-1] >= wanted[-1]:
                break


def left_out_rows(reading: Reading) -> Iterator[tuple[str, int, str, str]]:
    places = {int(place): reason for reason, found in reading.ledger.places.items() for place in found}
    return rows_at(reading.tables, places)


def check_bad_rows(ledger: Ledger, tables: Sequence[Table], rows: int, options: Options) -> list[Note]:
    bad = ledger.total(UNREADABLE)
    if not bad:
        return []
    share = bad / (rows - ledger.total((*NOT_DATA, Reason.FILTERED)))
    worst = max(UNREADABLE, key=lambda reason: ledger.counts.get(reason, 0))
    example = next(rows_at(tables, dict.fromkeys(ledger.places[worst][:1].tolist(), worst)), None)
    where = f", first on line {example[1]:,} of {quoted(example[0])}: {quoted(example[3], 100)}" if example else ""
    said = f"{counted(bad, 'row')} ({percent(share)}) cannot be read. The commonest cause is {REASONS[worst]}{where}."
    if share > limits.MAX_BAD_SHARE and not options.skip_bad_rows:
        columns = {Reason.BAD_VALUE: options.value, Reason.BAD_TIME: [options.time], Reason.NO_USER: options.user}
        chosen = f" check that {listing(columns[worst])} is the right column," if columns.get(worst) else ""
        raise InputError(
            f"{said} Mend the file,{chosen} or leave those rows out with --skip-bad-rows.",
            option="skip_bad_rows" if share < 1 else None,
        )
    return [Note("bad_rows", f"{said} They are left out.")]


def check_arms(arms: Sequence[str], options: Options, hint: str = "") -> None:
    if len(arms) > MAX_ARMS:
        raise InputError(
            f"The column {quoted(options.arm)} has {len(arms)} arms; the limit is {MAX_ARMS}. Check --arm."
        )
    if len(arms) < 2:
        found = f"only one arm, {listing(arms)}," if arms else "no arm"
        check = "--arm and the filters" if options.where or options.exclude_arm else "--arm"
        raise InputError(
            f"There is {found} with users in the column {quoted(options.arm)}. {hint}A comparison needs at least two "
            f"arms: check {check}, or export the whole experiment."
        )


def timeline_of(rows_by_period: Mapping[int, int], unit: str, options: Options, data_end: int | None) -> Timeline:
    periods = sorted(rows_by_period)
    timeline = Timeline(unit, periods[0], periods[-1] - periods[0] + 1, options.timezone, data_end)
    if timeline.count <= MAX_LOOKS:
        return timeline
    span = (
        f"The rows run from {timeline.label(1)} to {timeline.label(timeline.count)}, which is {timeline.count:,} looks"
    )
    gap = int(np.diff(periods).argmax())
    before, after = (sum(rows_by_period[p] for p in side) for side in (periods[: gap + 1], periods[gap + 1 :]))
    if periods[gap + 1] - periods[gap] > timeline.count / 4:
        flag, edge = ("--start", periods[gap + 1]) if before < after else ("--end", periods[gap])
        stray = f"{counted(min(before, after), 'row')} far from the rest"
        remedy = f"The cause is a stray date: {stray}. Mend that, or use {flag} {timeline.label(edge - periods[0] + 1)}"
    elif unit in ("hour", "day"):
        remedy = f"Look less often, with --every {'day' if unit == 'hour' else 'week'}"
    else:
        remedy = "Check --time, or narrow it with --start and --end"
    raise InputError(f"{span}; the limit is {MAX_LOOKS:,}. {remedy}.")


def unit_of(options: Options, is_timed: bool, is_numbered: bool, is_weekly: bool, is_date_only: bool) -> str:
    if not is_timed or is_numbered:
        if options.every:
            raise InputError("--every needs a column of dates or times, and there is none. Leave it out.")
        return "period" if is_numbered else "once"
    if options.every == "hour" and is_date_only:
        raise InputError("The time column has dates but no times of day. Use --every day.")
    return options.every or ("week" if is_weekly else "day")
