"""Everything that is decided before the rows are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from abcore.config.metric import Quantity
from abcore.config.values import NO_COLUMN
from abcore.core.messages import about_table, refusal
from abcore.ingest.columns.layout import Layout
from abcore.ingest.columns.spelling import TimeSpelling
from abcore.ingest.rows.measures import ScanColumn, scan_columns_of
from abcore.ingest.rows.membership import Pivot
from abcore.ingest.rows.projection import Projection, project
from abcore.ingest.rows.sampling import Sampler, sampling_rate
from abcore.ingest.rows.scan import LabelCodes, Scanner, Span, span_of
from abcore.ingest.sources.table import Table


@dataclass(frozen=True, kw_only=True)
class Extraction:
    layout: Layout
    scan_columns: list[ScanColumn]
    slots: dict[Quantity, tuple[str, ...]]
    """The rows' columns that hold each quantity. Only a wide panel has more than one."""
    projections: list[Projection]
    """One for each part of the tables that have rows."""
    span: Span
    without_outlying_dates: Span | None = None
    """Once outlying dates have been found, this is the span that leaves them out."""
    lists_rows: bool = False
    """Whether the reading is to say on which rows the result depends."""
    pivot: Pivot | None = None
    """With this, rows count as a spreadsheet would count them."""

    @property
    def tables(self) -> list[Table]:
        return [each.table for each in self.layout.tables]

    @property
    def most_rows(self) -> int:
        """The scan gives no more rows than this. In a flat join, each may have a twin."""
        return sum(each.table.rows * (2 if each.exposure else 1) for each in self.layout.tables)

    @property
    def time(self) -> TimeSpelling | None:
        """This says how the primary metric's events spell their times."""
        return self.projections[0].time

    @property
    def timezone(self) -> str:
        """Numbered periods have none."""
        is_dated = self.time and not self.time.is_numbered
        return self.layout.plan.data.timezone if is_dated else "UTC"

    @property
    def keys_of_slots(self) -> dict[str, str]:
        """For each of the rows' columns that counts once per key, this names that of the key."""
        slots = {each: each.slot(place) for place, each in enumerate(self.scan_columns)}
        return {slot: slots[each.once_per] for each, slot in slots.items() if each.once_per}

    def scanner(self) -> Scanner:
        has_ids, outcome = bool(self.layout.events.user), next(iter(self.slots.values()))[0]
        labels = {
            each.slot(place): LabelCodes(each.column, "by" if each.is_grouping else "covariate")
            for place, each in enumerate(self.scan_columns)
            if each.is_label
        }
        return Scanner(
            LabelCodes(self.layout.assigning.arm or NO_COLUMN, "arm"),
            labels,
            outcomes=[e.slot(at) for at, e in enumerate(self.scan_columns) if not e.is_trait],
            identities=self.layout.identities,
            excluded_arms=self.layout.plan.data.exclude_arm,
            has_times=bool(self.layout.events.time),
            has_ids=has_ids,
            timezone=self.timezone,
            end=self.span.end,
            without_outlying_dates=self.without_outlying_dates,
            sampler=Sampler(one_in=sampling_rate(self.layout), has_ids=has_ids, value=outcome),
        )


def prepare_extraction(layout: Layout, quantities: Sequence[Quantity]) -> Extraction:
    """The first quantity is the primary outcome."""
    by_quantity = {each: scan_columns_of(each, layout) for each in quantities}
    wanted = [scanned for own in by_quantity.values() for scanned in own]
    scan_columns = list(dict.fromkeys([*wanted, *filter(None, (each.once_per for each in wanted))]))
    slots = {
        quantity: tuple(scanned.slot(scan_columns.index(scanned)) for scanned in own)
        for quantity, own in by_quantity.items()
    }
    projections = []
    for laid in (each for each in layout.tables if each.table.rows):
        with about_table(laid.table.given_name):
            projections += project(layout, laid, scan_columns)
    if len({each.time.is_numbered for each in projections if each.time}) > 1:
        raise refusal("dates_and_periods")
    span = span_of(layout.plan.data, projections[0].time)
    return Extraction(
        layout=layout, scan_columns=scan_columns, slots=slots, projections=projections, span=span
    )
