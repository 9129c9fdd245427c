"""A saved experiment's copy of its data, as a source."""

from dataclasses import dataclass
from functools import cached_property

from abcore.messages import refusal
from abcore.plans.plan import AnyPlan
from abcore.sources.databases.days import held_source
from abcore.sources.files.listing import File
from abcore.sources.inputs import Inputs
from abcore.sources.parsed import ParsedRows
from abcore.sources.part import Part
from abcore.sources.source import Opening, Source
from abcore.store.record import Record, StoredFile
from abcore.store.repository import Store


@dataclass(frozen=True)
class StoredSource(Source):
    """The files are copied out only when they are needed."""

    store: Store
    record: Record
    table: str

    @property
    def _stored(self) -> list[StoredFile]:
        return self.record.files_of(self.table)

    @cached_property
    def _copies(self) -> list[File]:
        if not self._stored:
            raise refusal("only_sums", name=self.record.name)
        return self.store.copy_out(self.record, self._stored)

    def version(self) -> object:
        return self._stored

    def files(self) -> list[File]:
        return self._copies

    def snapshot(self) -> Source:
        return held_source(self._copies)

    def by_day(self, time: str | None) -> Source:
        return self.snapshot().by_day(time)

    def open(self, opening: Opening) -> list[Part]:
        return self.snapshot().open(opening)


def stored_inputs(store: Store, record: Record, plan: AnyPlan) -> Inputs:
    """If only sums were kept, the plan's tables get sources that say so when they are opened."""
    names = [each.table for each in record.files] or [each.name for each in plan.tables_among(())]
    tables = {name: [StoredSource(store, record, name)] for name in names}
    return Inputs(tables, parsed=ParsedRows(store.parsed_folder(record.id)))
