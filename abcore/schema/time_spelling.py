"""How a column writes its times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

from abcore.messages import question, refusal
from abcore.parsing import times
from abcore.parsing.cells import Cell
from abcore.parsing.labels import fold, without_missing
from abcore.plans.data import DataPlan
from abcore.schema.spelling import SAMPLED, settle, share_of
from abcore.schema.trackers import tracker_of
from abcore.schema.vocabulary import ranked
from abcore.schema.yearless import first_day
from abcore.sources.part import Part
from abcore.sources.table import Table

_LEAST_SHARE = 0.5
_ORDERS = {"dmy": "day first", "mdy": "month first"}
_SPELLINGS = {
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
        return f"coalesce({', '.join(read(cell) for read in _SPELLINGS.values())})"
    return times.ticks(cell, kind, "UTC")


def time_spelling(
    table: Table, column: str, data: DataPlan, zone: str | None = None
) -> TimeSpelling:
    """`zone` is that of the table's own clock, where it is not the plan's."""
    samples = {part: table.sample_of(part).get(fold(column), []) for part in table.parts}
    kind_of = {
        part: times.DATES if part.cell(column).is_time else time_kind(table, texts)
        for part, texts in samples.items()
    }
    kinds = {kind for kind in kind_of.values() if kind}
    if not kinds or (times.NUMBERED in kinds and len(kinds) > 1):
        example = next(filter(None, table.sample(column)), "")
        raise refusal("unreadable_times", column=column, example=example)
    orders = {} if data.date_order else _date_orders(table, column, samples)
    start = first_day(table, column, date.today()) if times.YEARLESS in kinds else None
    is_utc = not zone and data.timezone != "UTC" and _is_silently_utc(table, column)
    is_by_clock = not kinds & {times.NUMBERED} and _has_clock(table, column)
    own_zone = "UTC" if is_utc else (zone if is_by_clock else None) or data.timezone

    def ticks(part: Part, zone: str) -> str:
        kind, order = kind_of[part] or min(kinds), orders.get(part, data.date_order)
        return times.ticks(part.cell(column), kind, zone, order=order, start=str(start))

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
    return any(re.search(r":(?!00)|[ T](?!00)\d\d:", text) for text in table.sample(column))


def _is_silently_utc(table: Table, column: str) -> bool:
    return _has_clock(table, column) and bool(ranked([column], list(tracker_of(table).in_utc)))


def _date_orders(table: Table, column: str, samples: dict[Part, list[str]]) -> dict[Part, str]:
    is_slashed = re.compile(rf"(^| ){times.SLASHED}").search
    slashed = [part for part, texts in samples.items() if any(map(is_slashed, texts))]
    settled = settle(table, slashed, column, _SPELLINGS, "true")
    if settled.ambiguous:
        facts = {"column": column, "example": settled.ambiguous}
        raise question("which_date_order", option="date_order", choices=_ORDERS, **facts)
    return settled.chosen
