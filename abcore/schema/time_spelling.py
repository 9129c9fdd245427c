"""How a column writes its times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

from abcore.messages import question, refusal
from abcore.parsing import missing, times
from abcore.parsing.labels import fold
from abcore.plans.data import DataPlan
from abcore.schema.spelling import SAMPLED, settle, share_of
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
    """For each part, SQL for the column's ticks."""
    kinds: set[str]
    orders: set[str]
    """The orders of day and month that the cells themselves showed."""
    start: date | None
    """Where dates without a year are taken to begin."""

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
    present = [text for text in texts if fold(text) not in missing.VALUES]
    in_iso = sum(bool(re.match(r"\d{4}-\d\d-\d\d", text)) for text in present)
    if in_iso > _LEAST_SHARE * len(present):
        return times.DATES
    for kind in times.KINDS:
        if kind == times.DATES:
            ticks = f"coalesce({', '.join(read(SAMPLED) for read in _SPELLINGS.values())})"
        else:
            ticks = times.ticks(SAMPLED, kind, "UTC")
        is_plausible = f"coalesce({ticks} BETWEEN -3e15 AND 1e16, false)"
        if share_of(table, present, is_plausible) > _LEAST_SHARE:
            return kind
    return None


def time_spelling(table: Table, column: str, data: DataPlan) -> TimeSpelling:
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
    sql = {
        part: times.ticks(
            part.cell(column),
            kind or min(kinds),
            data.timezone,
            order=orders.get(part, data.date_order),
            start=str(start),
        )
        for part, kind in kind_of.items()
    }
    return TimeSpelling(sql=sql, kinds=kinds, orders=set(orders.values()), start=start)


def _date_orders(table: Table, column: str, samples: dict[Part, list[str]]) -> dict[Part, str]:
    is_slashed = re.compile(rf"(^| ){times.SLASHED}").search
    slashed = [part for part, texts in samples.items() if any(map(is_slashed, texts))]
    settled = settle(table, slashed, column, _SPELLINGS, "true")
    if settled.ambiguous:
        facts = {"column": column, "example": settled.ambiguous}
        raise question("which_date_order", option="date_order", choices=_ORDERS, **facts)
    return settled.chosen
