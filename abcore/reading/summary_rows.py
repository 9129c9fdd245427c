"""The rows of a file of summaries, as each arm's series."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from abcore.messages import Message, say
from abcore.parsing import numbers, times
from abcore.parsing.labels import fold_label, is_total
from abcore.plans.data import DataPlan
from abcore.rows.account import Ledger, places_of
from abcore.rows.codes import BLANK, LabelCodes
from abcore.rows.span import Span, span_of
from abcore.schema.matching import passes
from abcore.schema.number_spelling import number_sql
from abcore.schema.summary_columns import SummaryColumns
from abcore.schema.time_spelling import TimeSpelling
from abcore.schema.trackers import is_no_arm, tracker_of
from abcore.sources.reasons import Reason
from abcore.sources.table import Table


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
    table: Table, columns: SummaryColumns, data: DataPlan, time: TimeSpelling | None
) -> tuple[Series, Ledger]:
    span = span_of(data, time)
    excluded = set(map(fold_label, data.exclude_arm))
    labels = LabelCodes(data.arm, "arm")
    by_code = defaultdict(list)
    reasons, places, ledger = [], [], Ledger()
    for place, row, cells in _parsed_rows(table, columns, data, time, ledger):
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
    table: Table, columns: SummaryColumns, data: DataPlan, time: TimeSpelling | None, ledger: Ledger
) -> Iterator[tuple[int, dict[str, Any], dict[str, float]]]:
    """Each row's place, what is known of it, and its numbers by column.

    Rows outside the filters may be nearly all, and go straight into the ledger.
    """
    names = sorted(columns.all)
    sql = [number_sql(table, name, data.decimal, is_count=name in columns.counts) for name in names]
    for number, part in enumerate(table.parts):
        has_blank = " OR ".join(numbers.is_missing(part.cell(name)) for name in names)
        is_wanted = f"{passes(part, data.where)} OR {part.problem} <> 0"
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
    if not all(cell is not None and abs(cell) < numbers.LARGEST for cell in cells.values()):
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
