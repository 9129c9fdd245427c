"""A saved experiment's copy of its data, as a source."""

from dataclasses import dataclass
from functools import cached_property

from abcore.messages import refusal
from abcore.sources.files.listing import File
from abcore.sources.files.source import FileSource
from abcore.sources.part import Part
from abcore.sources.source import Opening, Source
from abcore.sources.table import Role
from abcore.store.record import Record, StoredFile
from abcore.store.repository import Store


@dataclass(frozen=True)
class StoredSource(Source):
    """The files are copied out only when they are needed."""

    store: Store
    record: Record
    role: Role

    @property
    def _stored(self) -> list[StoredFile]:
        return [file for file in self.record.files if file.role is self.role]

    @cached_property
    def _copies(self) -> list[File]:
        if not self._stored:
            raise refusal("only_sums", name=self.record.name)
        return self.store.copy_out(self.record, self._stored)

    def version(self) -> object:
        return self._stored

    def files(self) -> list[File]:
        return self._copies

    def open(self, opening: Opening) -> list[Part]:
        return FileSource(tuple(self._copies)).open(opening)


def stored_sources(store: Store, record: Record) -> dict[Role, list[Source]]:
    roles = [role for role in Role if role is Role.EVENTS or record.chunks(role)]
    return {role: [StoredSource(store, record, role)] for role in roles}
