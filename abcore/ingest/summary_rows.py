"""The rows of a file of summaries as each arm's series, without repeats, outlying dates or dips."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from abcore.config.parts import DataPlan
from abcore.core.messages import Message, Note, note, refusal, say
from abcore.core.timeline import Timeline, period_of
from abcore.ingest import times, values
from abcore.ingest.cells import fold_label, is_total
from abcore.ingest.columns.conditions import Filters
from abcore.ingest.columns.spelling import TimeSpelling, number_sql
from abcore.ingest.columns.summaries import SummaryColumns
from abcore.ingest.columns.vocabulary import is_no_arm, tracker_of
from abcore.ingest.reading import outlying_dates_in
from abcore.ingest.rows.account import Ledger, part_and_line, places_of
from abcore.ingest.rows.scan import BLANK, LabelCodes, Span, span_of
from abcore.ingest.sources.table import Table
from abcore.ingest.sources.workspace import Reason


@dataclass(frozen=True, kw_only=True)
class Summary:
    """One arm at one time."""

    place: int
    ticks: int
    users: float
    mean: float
    variance: float
    fault: Message | None
    """What about it cannot be. It is refused only if it is in the chosen series."""


Series = dict[str, list[Summary]]
"""Each arm's summaries, in order of time."""


def read_series(
    filters: Filters, columns: SummaryColumns, data: DataPlan, time: TimeSpelling | None
) -> tuple[Series, Ledger]:
    table, span = filters.table, span_of(data, time)
    excluded = set(map(fold_label, data.exclude_arm))
    labels = LabelCodes(data.arm, "arm")
    by_code = defaultdict(list)
    reasons, places, ledger = [], [], Ledger()
    for place, row, cells in _parsed_rows(filters, columns, data, time, ledger):
        reason = _reason(row, cells, data, span)
        for arm, roles in columns.by_arm.items() if reason is Reason.USED else ():
            label = _label(arm, row["arm"].strip(), columns)
            code = labels.code(label, 1)
            if code == BLANK:
                reason = Reason.BLANK_CELL
            elif fold_label(label) not in excluded:
                own = {role: cells[column] for role, column in roles.items()}
                by_code[code].append(_summary(place, row["ticks"], own))
        reasons.append(reason)
        places.append(place)
    totals = [code for code in by_code if is_total(labels.names[code])]
    others = [own for code, own in by_code.items() if code not in totals]
    no_arms = {code: Reason.FOOTER for code in totals if _adds_up(by_code[code], others)}
    seen = [labels.names[code] for code in by_code if code not in no_arms]
    for code in by_code:
        if is_no_arm(labels.names[code], seen, tracker_of(table)):
            no_arms[code] = Reason.NO_ARM
    left_out = {each.place: why for code, why in no_arms.items() for each in by_code.pop(code)}
    reasons = [left_out.get(at, why) for at, why in zip(places, reasons, strict=True)]
    ledger.enter(np.array(reasons, np.int64), np.array(places, np.int64))
    for summaries in by_code.values():
        summaries.sort(key=lambda each: each.ticks)
    return {labels.names[code]: summaries for code, summaries in by_code.items()}, ledger


def _adds_up(summaries: list[Summary], arms: list[list[Summary]]) -> bool:
    """Whether these are the arms' totals, and not an arm that is called so.

    A total has the arms' users of its time, or of all time. One who is in two arms may count once.
    """
    by_time = Counter[int]()
    for each in (each for own in arms for each in own):
        by_time[each.ticks] += round(each.users)
    return len(arms) > 1 and all(
        any(0.98 * whole <= each.users <= whole for whole in (by_time[each.ticks], by_time.total()))
        for each in summaries
    )


def _label(side: str, in_row: str, columns: SummaryColumns) -> str:
    """Where a control and a treatment stand side by side, a column may say which treatment."""
    if not (side and in_row) or side == columns.control_side:
        return side or in_row
    return f"{side} {in_row}" if in_row.isdecimal() else in_row


def _parsed_rows(
    filters: Filters,
    columns: SummaryColumns,
    data: DataPlan,
    time: TimeSpelling | None,
    ledger: Ledger,
) -> Iterator[tuple[int, dict[str, Any], dict[str, float]]]:
    """Each row's place, what is known of it, and its numbers by column.

    Rows outside the filters may be nearly all, and go straight into the ledger.
    """
    table, names = filters.table, sorted(columns.all)
    sql = [number_sql(table, name, data.decimal, is_count=name in columns.counts) for name in names]
    for number, part in enumerate(table.parts):
        has_blank = " OR ".join(values.is_missing_number(part.cell(name)) for name in names)
        is_wanted = f"{filters.passes(part)} OR {part.problem} <> 0"
        select = [
            f"{time.sql[part] if time else 0} AS ticks",
            f"{part.problem} AS problem_code",
            f"coalesce({is_wanted}, false) AS is_wanted",
            f"coalesce({part.cell(data.arm or '').text}, '') AS arm",
            f"({has_blank}) AS has_blank",
            *(f"{each[part]} AS v{place}" for place, each in enumerate(sql)),
        ]
        for batch, lines in part.batches(", ".join(select)):
            wanted, places = (
                np.array(batch["is_wanted"].to_pylist(), bool),
                places_of(number, lines),
            )
            ledger.enter(np.full((~wanted).sum(), Reason.FILTERED), places[~wanted])
            rows = batch.filter(batch["is_wanted"]).to_pylist()
            for row, place in zip(rows, places[wanted].tolist(), strict=True):
                yield place, row, {name: row[f"v{i}"] for i, name in enumerate(names)}


def _reason(row: dict[str, Any], cells: dict[str, float], data: DataPlan, span: Span) -> Reason:
    arm, ticks = fold_label(row["arm"]), row["ticks"]
    if row["problem_code"]:
        return Reason(row["problem_code"])
    is_timeless = ticks is None or not times.EARLIEST < ticks < times.LATEST
    if is_total(arm) and (is_timeless or row["has_blank"]):
        return Reason.FOOTER
    if arm in map(fold_label, data.exclude_arm):
        return Reason.EXCLUDED_ARM
    if row["has_blank"] or (data.arm and not row["arm"].strip()):
        return Reason.BLANK_CELL
    if is_timeless:
        return Reason.BAD_TIME
    if not all(cell is not None and abs(cell) < values.LARGEST for cell in cells.values()):
        return Reason.BAD_VALUE
    if ticks < span.start:
        return Reason.BEFORE_START
    return Reason.AFTER_END if ticks >= span.end else Reason.USED


def _summary(place: int, ticks: int, cells: dict[str, float]) -> Summary:
    """`cells` are by role."""
    users = cells["users"]
    fault = None
    if "successes" in cells:
        successes = cells["successes"]
        mean = successes / users if users else 0
        variance = mean * (1 - mean) * users / (users - 1) if users > 1 else 0
        if not 0 <= successes <= users or successes % 1:
            fault = say("impossible_summary.successes", successes=successes, users=users)
    else:
        mean = cells["mean"]
        variance = cells["variance"] if "variance" in cells else cells["sd"] * abs(cells["sd"])
        if variance < 0:
            fault = say("impossible_summary.variance")
    if users < 0 or users % 1:
        fault = say("impossible_summary.users", users=users)
    return Summary(place=place, ticks=ticks, users=users, mean=mean, variance=variance, fault=fault)


# Summaries that are left out of a series: repeats, outlying dates, and counts that dip.

_SLIGHT = 0.1


def line_of(table: Table, summary: Summary) -> Message:
    number, line = part_and_line(summary.place)
    return say("line_of_file", line=line, file=table.parts[number].name)


def without_repeats(series: Series, control: str) -> Series:
    """Each treatment's rows repeat the control's figures, which count once."""
    distinct = {
        (each.ticks, each.users, each.mean, each.variance): each for each in series.get(control, ())
    }
    return series | {control: list(distinct.values())} if distinct else series


def at_shared_times(series: Series, ledger: Ledger, notes: list[Note]) -> Series:
    """An arm's older summary is no fair match for the control's newer one."""
    shared = set.intersection(*({each.ticks for each in own} for own in series.values()))
    if not shared:
        raise refusal("no_shared_times")
    kept = _without(series, lambda each: each.ticks not in shared, Reason.UNSHARED_TIME, ledger)
    if rows := ledger.total(Reason.UNSHARED_TIME):
        notes.append(note("unshared_times", rows=rows))
    return kept


def without_outlying_dates(
    series: Series, timeline: Timeline, data: DataPlan, ledger: Ledger, notes: list[Note]
) -> Series:
    """A late summary of every arm is a late report. One arm's alone has a wrong date."""
    every = [each for summaries in series.values() for each in summaries]
    by_period = Counter(period_of(each.ticks, timeline.grain) for each in every)
    outlying = outlying_dates_in(by_period, timeline, data, most=len(series) - 1)
    if not outlying:
        return series
    notes += outlying.notes
    start, end = outlying.kept
    return _without(series, lambda each: not start <= each.ticks < end, Reason.STRAY_TIME, ledger)


def without_dips(
    series: Series,
    table: Table,
    data: DataPlan,
    ledger: Ledger,
    notes: list[Note],
    *,
    is_binary: bool,
) -> Series:
    """A slight dip may be skipped. All the arms then lose that moment, so that they stay level."""
    dips = [dip for summaries in series.values() for dip in _dips(summaries, is_binary)]
    if not dips:
        return series
    for summary, fall in dips:
        if fall > _SLIGHT:
            raise refusal("falling_count", line=line_of(table, summary))
    first = line_of(table, dips[0][0])
    if not data.skip_bad_rows:
        raise refusal("falling_count.slight", line=first)
    moments = {summary.ticks for summary, _ in dips}
    kept = _without(series, lambda each: each.ticks in moments, Reason.FALLING_COUNT, ledger)
    notes.append(note("falling_count.skipped", rows=ledger.total(Reason.FALLING_COUNT), line=first))
    return kept


def _dips(summaries: list[Summary], is_binary: bool) -> list[tuple[Summary, float]]:
    """Each summary that lies below the last sound one, and by what share."""
    dips, sound = [], summaries[0]
    for summary in summaries[1:]:
        counts = [(sound.users, summary.users)]
        if is_binary:
            counts.append((round(sound.users * sound.mean), round(summary.users * summary.mean)))
        if falls := [1 - now / before for before, now in counts if now < before]:
            dips.append((summary, max(falls)))
        else:
            sound = summary
    return dips


def _without(
    series: Series, is_out: Callable[[Summary], bool], reason: Reason, ledger: Ledger
) -> Series:
    places = {each.place for summaries in series.values() for each in summaries if is_out(each)}
    ledger.enter(np.full(len(places), reason), np.array(sorted(places), np.int64))
    return {arm: [each for each in own if not is_out(each)] for arm, own in series.items()}
