"""An experiment's sources, by the role that each plays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from types import MappingProxyType

from abcore.messages import Note
from abcore.sources.files.listing import File, told_apart
from abcore.sources.files.source import FileSource
from abcore.sources.kinds import source_of
from abcore.sources.parsed import ParsedRows
from abcore.sources.source import Opening, Source
from abcore.sources.table import Role, Table, open_table
from abcore.sources.workspace import Workspace


@dataclass(frozen=True)
class Inputs:
    """The sources of one role are stacked into one table. The events come first."""

    sources: Mapping[Role, Sequence[Source]]
    notes: tuple[Note, ...] = ()
    """What is known of the data before they are read, such as that they are simulated."""
    tables: Mapping[str, Sequence[Source]] = field(default_factory=dict)
    """By name, for a plan that has tables. It has no other sources then."""
    parsed: ParsedRows | None = None
    """Given one, parsed rows are kept for the next reading."""

    @staticmethod
    def of(events: object, assignments: object = None) -> "Inputs":
        """From what the user gave: for each role a path, a DataFrame, or a list of them."""
        sources = {Role.EVENTS: sources_of(events)}
        if assignments is not None and (assigned := sources_of(assignments)):
            sources[Role.ASSIGNMENTS] = assigned
        return Inputs(sources)

    def version(self) -> object:
        every = [*self.sources.items(), *self.tables.items()]
        return [(key, [each.version() for each in own]) for key, own in every]

    def snapshot(self) -> "Inputs":
        return self.each(lambda source: source.snapshot())

    def each(self, change: Callable[[Source], Source]) -> "Inputs":
        """With every source changed."""
        sources = {role: list(map(change, own)) for role, own in self.sources.items()}
        tables = {name: list(map(change, own)) for name, own in self.tables.items()}
        return replace(self, sources=sources, tables=tables)

    def files(
        self, times: Mapping[str, str | None] = MappingProxyType({})
    ) -> list[tuple[File, Role]]:
        """What the store keeps: every source's files, or nothing if one has none to give.

        `times` are the named tables' columns of time. Their roles are the plan's to say.
        """
        given = [(each.files(), role) for role, own in self.sources.items() for each in own]
        for name, own in self.tables.items():
            listed = (each.by_day(times.get(name)).files() for each in own)
            given += [
                ([replace(file, table=name) for file in each], Role.EVENTS) for each in listed
            ]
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
            tables.append(replace(open_table(parts, role), parsed=self.parsed))
        return tuple(tables)

    def open_named(self, name: str, *, sheets: Sequence[str], encoding: str | None) -> Table:
        """It is opened as events, which the plan may then correct."""
        opening = Opening(workspace=Workspace(), sheets=tuple(sheets), encoding=encoding)
        parts = [part for source in self.tables[name] for part in source.open(opening)]
        for part in (each for each in parts if each.arrow is not None):
            part.name = name
        return replace(open_table(parts, Role.EVENTS, name), parsed=self.parsed)


def sources_of(given: object) -> list[Source]:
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
