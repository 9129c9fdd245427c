"""Everything that is decided before the rows are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from abcore.messages import refusal
from abcore.messages.errors import about_table
from abcore.plans.quantity import Quantity, Timing
from abcore.plans.values import NO_COLUMN, Match
from abcore.rows.codes import LabelCodes
from abcore.rows.projection import Measure, Projection, project
from abcore.rows.scan import Scanner
from abcore.rows.span import Span, span_of
from abcore.schema.layout import Layout
from abcore.schema.names import column_or_match
from abcore.schema.time_spelling import TimeSpelling
from abcore.schema.traits import holds_labels
from abcore.sources.table import Table


@dataclass(frozen=True, kw_only=True)
class Extraction:
    layout: Layout
    measures: list[Measure]
    slots: dict[Quantity, tuple[str, ...]]
    """The rows' columns that hold each quantity. Only a wide panel has more than one."""
    projections: list[Projection]
    """One for each part of the tables that have rows."""
    span: Span
    without_strays: Span | None = None
    """Once outlying dates have been found, this is the span that leaves them out."""
    lists_rows: bool = False
    """Whether the reading is to say on which rows the result depends."""

    @property
    def tables(self) -> list[Table]:
        return [each.table for each in self.layout.tables]

    @property
    def time(self) -> TimeSpelling | None:
        """This says how the primary metric's events spell their times."""
        return self.projections[0].time

    @property
    def timezone(self) -> str:
        """Numbered periods have none."""
        is_dated = self.time and not self.time.is_numbered
        return self.layout.plan.data.timezone if is_dated else "UTC"

    def scanner(self) -> Scanner:
        has_ids = bool(self.layout.events.user)
        labels = {
            each.slot(place): LabelCodes(each.column, "by" if each.is_grouping else "covariate")
            for place, each in enumerate(self.measures)
            if each.is_label
        }
        return Scanner(
            LabelCodes(self.layout.assigning.arm or NO_COLUMN, "arm"),
            labels,
            excluded_arms=self.layout.plan.data.exclude_arm,
            has_times=bool(self.layout.events.time),
            has_ids=has_ids,
            timezone=self.timezone,
            end=self.span.end,
            without_strays=self.without_strays,
        )


def prepare(layout: Layout, quantities: Sequence[Quantity]) -> Extraction:
    """The first quantity is the primary outcome."""
    by_quantity = {each: measures_of(each, layout) for each in quantities}
    measures = list(dict.fromkeys(measure for own in by_quantity.values() for measure in own))
    slots = {
        quantity: tuple(measure.slot(measures.index(measure)) for measure in own)
        for quantity, own in by_quantity.items()
    }
    projections = []
    for laid in (each for each in layout.tables if each.table.rows):
        with about_table(laid.table.given_name):
            projections += project(layout, laid, measures)
    if len({each.time.is_numbered for each in projections if each.time}) > 1:
        raise refusal("dates_and_periods")
    span = span_of(layout.plan.data, projections[0].time)
    return Extraction(
        layout=layout, measures=measures, slots=slots, projections=projections, span=span
    )


def measures_of(quantity: Quantity, layout: Layout) -> list[Measure]:
    if quantity.timing is Timing.AT_ENTRY:
        (column,), is_grouping = quantity.columns, quantity.is_grouping
        tables = [each.table for each in layout.describing(column)]
        is_label = holds_labels(tables, column, is_grouping=is_grouping)
        return [Measure(column, is_trait=True, is_label=is_label, is_grouping=is_grouping)]
    measures, events = [], layout.called(quantity.table).table
    for name in quantity.columns:
        found = column_or_match(events, name, "value")
        if isinstance(found, Match):
            measures.append(Measure(None, found, table=quantity.table))
        else:
            measures.append(Measure(found, quantity.rows, table=quantity.table))
    return measures or [Measure(None, quantity.rows, table=quantity.table, steps=quantity.steps)]
