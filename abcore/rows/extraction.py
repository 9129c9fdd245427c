"""Everything that is decided before the rows are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from abcore.messages import refusal
from abcore.messages.errors import about_table
from abcore.plans.quantity import Quantity, Timing
from abcore.plans.values import Match
from abcore.rows.projection import Measure, Projection, project
from abcore.rows.scan import Scanner
from abcore.rows.span import Span, span_of
from abcore.schema.layout import Layout
from abcore.schema.names import column_or_match
from abcore.schema.time_spelling import TimeSpelling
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
    """Once stray rows have been found: the span that leaves them out."""

    @property
    def tables(self) -> list[Table]:
        return [each.table for each in self.layout.tables]

    @property
    def time(self) -> TimeSpelling | None:
        """Of the events."""
        return self.projections[0].time

    def scanner(self) -> Scanner:
        has_ids = bool(self.layout.events.user)
        return Scanner(
            self.layout.plan, has_ids=has_ids, end=self.span.end, without_strays=self.without_strays
        )


def prepare(layout: Layout, quantities: Sequence[Quantity]) -> Extraction:
    """The first quantity is the primary outcome."""
    by_quantity = {each: measures_of(each, layout.called(each.table).table) for each in quantities}
    measures = list(dict.fromkeys(measure for own in by_quantity.values() for measure in own))
    slots = {
        quantity: tuple(f"m{measures.index(measure)}" for measure in own)
        for quantity, own in by_quantity.items()
    }
    projections = []
    for laid in (each for each in layout.tables if each.table.rows):
        with about_table(laid.table.key):
            projections += project(layout, laid, measures)
    if len({each.time.is_numbered for each in projections if each.time}) > 1:
        raise refusal("dates_and_periods")
    span = span_of(layout.plan.data, projections[0].time)
    return Extraction(
        layout=layout, measures=measures, slots=slots, projections=projections, span=span
    )


def measures_of(quantity: Quantity, events: Table) -> list[Measure]:
    if quantity.timing is Timing.AT_ENTRY:
        return [Measure(column, is_trait=True) for column in quantity.columns]
    measures = []
    for name in quantity.columns:
        found = column_or_match(events, name, "value")
        if isinstance(found, Match):
            measures.append(Measure(None, found, table=quantity.table))
        else:
            measures.append(Measure(found, quantity.rows, table=quantity.table))
    return measures or [Measure(None, quantity.rows, table=quantity.table)]
