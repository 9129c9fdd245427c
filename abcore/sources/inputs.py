"""An experiment's sources, by the role that each plays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from abcore.messages import Note
from abcore.sources.files.listing import File, told_apart
from abcore.sources.files.source import FileSource
from abcore.sources.kinds import source_of
from abcore.sources.source import Opening, Source
from abcore.sources.table import Role, Table, open_table
from abcore.sources.workspace import Workspace


@dataclass(frozen=True)
class Inputs:
    """The sources of one role are stacked into one table. The events come first."""

    sources: Mapping[Role, Sequence[Source]]
    notes: tuple[Note, ...] = ()
    """What is known of the data before they are read, such as that they are simulated."""

    @staticmethod
    def of(events: object, assignments: object = None) -> "Inputs":
        """From what the user gave: for each role a path, a DataFrame, or a list of them."""
        sources = {Role.EVENTS: _sources(events)}
        if assignments is not None and (assigned := _sources(assignments)):
            sources[Role.ASSIGNMENTS] = assigned
        return Inputs(sources)

    def version(self) -> object:
        return [(role, [each.version() for each in own]) for role, own in self.sources.items()]

    def snapshot(self) -> "Inputs":
        still = {role: [each.snapshot() for each in own] for role, own in self.sources.items()}
        return replace(self, sources=still)

    def files(self) -> list[tuple[File, Role]]:
        """What the store keeps: every source's files, or nothing if one has none to give."""
        given = [(each.files(), role) for role, own in self.sources.items() for each in own]
        if not all(files for files, _ in given):
            return []
        return [(file, role) for files, role in given for file in files]

    def files_of(self, role: Role) -> list[File]:
        return [file for source in self.sources.get(role, ()) for file in source.files()]

    def open(self, *, sheets: Sequence[str] = (), encoding: str | None = None) -> tuple[Table, ...]:
        """A table for each role. The sheets are those of the events."""
        workspace = Workspace()
        tables = []
        for role, sources in self.sources.items():
            own_sheets = tuple(sheets) if role is Role.EVENTS else ()
            opening = Opening(workspace=workspace, sheets=own_sheets, encoding=encoding)
            parts = [part for source in sources for part in source.open(opening)]
            tables.append(open_table(parts, role))
        return tuple(tables)


def _sources(given: object) -> list[Source]:
    if isinstance(given, Sequence) and not isinstance(given, str):
        return _with_files_told_apart([source_of(each) for each in given])
    return [source_of(given)]


def _with_files_told_apart(sources: list[Source]) -> list[Source]:
    listed = [file for each in sources if isinstance(each, FileSource) for file in each.listed]
    renamed = iter(told_apart(listed))
    return [
        FileSource(tuple(islice(renamed, len(each.listed))))
        if isinstance(each, FileSource)
        else each
        for each in sources
    ]
