"""An experiment's sources by table, and the kinds of source that there are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pkgutil import resolve_name
from types import MappingProxyType

from abcore.config.tables import ASSIGNMENTS, EVENTS
from abcore.core.messages import Note, refusal
from abcore.ingest.sources.files import File, told_apart
from abcore.ingest.sources.formats import FileSource
from abcore.ingest.sources.parsed import ParsedRows
from abcore.ingest.sources.source import Opening, Source
from abcore.ingest.sources.table import Table, open_table
from abcore.ingest.sources.workspace import Workspace

SOURCES = (
    "abcore.ingest.sources.spark:SparkSource",
    "abcore.ingest.sources.source:FrameSource",
    "abcore.ingest.sources.source:ArrowSource",
    "abcore.ingest.sources.formats:FileSource",
)
"""The first that accepts what the user gave reads it. Files come last: they take any path."""


def source_of(given: object) -> Source:
    for where in SOURCES:
        kind: type[Source] = resolve_name(where)
        if source := kind.accepting(given):
            return source
    raise refusal("unknown_source", kind=type(given).__name__)


@dataclass(frozen=True)
class Inputs:
    """The sources of each table, by its name. A table's sources are stacked."""

    tables: Mapping[str, Sequence[Source]]
    notes: tuple[Note, ...] = ()
    """These say what is known of the data before they are read, such as that they are simulated."""
    parsed: ParsedRows | None = None
    """If there is one, parsed rows are kept in it for the next reading."""

    @staticmethod
    def of_log(events: object, assignments: object = None) -> "Inputs":
        """Make a log and its assignments two tables. Each is a path, a frame, or a list of them."""
        given = {EVENTS: events, ASSIGNMENTS: assignments}
        sources = {name: sources_of(each) for name, each in given.items() if each is not None}
        return Inputs({name: own for name, own in sources.items() if own})

    def version(self) -> object:
        return {name: [each.version() for each in own] for name, own in self.tables.items()}

    def snapshot(self) -> "Inputs":
        still = {name: [each.snapshot() for each in own] for name, own in self.tables.items()}
        return replace(self, tables=still)

    def files(self, times: Mapping[str, str | None] = MappingProxyType({})) -> list[File]:
        """List every source's files for the store, or nothing if one source has none to give.

        `times` names each table's column of time, by which a database's rows are kept in days.
        """
        by_source = [
            [replace(file, table=name) for file in source.by_day(times.get(name)).files()]
            for name, own in self.tables.items()
            for source in own
        ]
        return [file for files in by_source for file in files] if all(by_source) else []

    def files_of(self, name: str) -> list[File]:
        return [file for source in self.tables.get(name, ()) for file in source.files()]

    def open(
        self, name: str, given_name: str, *, sheets: Sequence[str], encoding: str | None
    ) -> Table:
        opening = Opening(workspace=Workspace(), sheets=tuple(sheets), encoding=encoding)
        parts = [part for source in self.tables[name] for part in source.open(opening)]
        for part in (each for each in parts if each.arrow is not None):
            part.name = given_name or part.name
        return replace(open_table(parts, name, given_name), parsed=self.parsed)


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
