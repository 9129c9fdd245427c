"""Files that are dropped on a draft: which are new, and which table each of them belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain

from abcore.config.tables import EVENTS, Role, TablePlan
from abcore.core.messages import InputError
from abcore.experiments.draft import Draft
from abcore.experiments.draft_tables import DraftTables, table_name
from abcore.experiments.experiment import Experiment
from abcore.experiments.store.drafts import DraftFile
from abcore.ingest.columns.roles import are_one_table, columns_in, likely_roles, shared_words
from abcore.ingest.columns.tables import likely_role
from abcore.ingest.sources.database import database_in
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.table import Table


class Purpose(Enum):
    """What a file that comes later may be, to a draft that has data already."""

    MORE_ROWS = auto()
    REPLACEMENT = auto()
    ANOTHER_TABLE = auto()


@dataclass(frozen=True)
class Dropping:
    tables: DraftTables

    @property
    def draft(self) -> Draft:
        return self.tables.draft

    def take(self, files: Sequence[File]) -> list[File]:
        """Take in some temporary files, and return those that the draft has already.

        Where it is not plain what a file is for, it waits in the draft's `pending`.
        """
        fresh, repeats = self._new_among(files)
        if databases := [file for file in fresh if database_in(file)]:
            self.tables.take_databases(databases)
        rest = []
        for file in (each for each in fresh if each not in databases):
            if name := self.tables.awaiting(file.name):
                self.tables.keep(TablePlan(name=name), [file])
            else:
                rest.append(file)
        record = self.draft.record
        if rest and record.tables and (not record.has_tables or any(map(self._owner, rest))):
            with self.draft.changing() as (record, drafts):
                record.pending = [*record.pending, *drafts.kept(record, rest)]
        elif rest:
            self._place(rest)
        return repeats

    @property
    def pending(self) -> list[File]:
        return self._files(self.draft.record.pending)

    def purposes(self) -> list[Purpose]:
        """List what the pending files may be, with the likeliest first."""
        is_familiar = any(map(self._owner, self.pending))
        return list(Purpose) if is_familiar else list(reversed(Purpose))

    def settle(self, purpose: Purpose) -> None:
        """Put the pending files where they belong."""
        is_a_log = not self.draft.record.has_tables
        files, by_table = [each.copy() for each in self.pending], dict[str, list[File]]()
        for file in files if purpose is not Purpose.ANOTHER_TABLE else ():
            if owner := self._owner(file) or (EVENTS if is_a_log else None):
                by_table.setdefault(owner, []).append(file)
        placed = [file for own in by_table.values() for file in own]
        for name, own in by_table.items():
            self.draft.take(name, own, replacing=purpose is Purpose.REPLACEMENT)
        if rest := [file for file in files if file not in placed]:
            self.tables.begin()
            self._place(rest)
        self.forget_pending()

    def forget_pending(self) -> None:
        with self.draft.changing() as (record, _):
            record.pending = []

    def _new_among(self, files: Sequence[File]) -> tuple[list[File], list[File]]:
        seen = {each.digest for each in self.draft.record.files}
        fresh, repeats = list[File](), list[File]()
        for file in files:
            digest = file.digest()
            (repeats if digest in seen else fresh).append(file)
            seen.add(digest)
        return fresh, repeats

    def _files(self, listed: Sequence[DraftFile]) -> list[File]:
        return self.draft.drafts.files(self.draft.record, listed) if self.draft.drafts else []

    def _owner(self, file: File) -> str | None:
        """Name the draft's table that has this file's name or its columns."""
        held = self._files(self.draft.record.tables)
        if namesakes := [each.table for each in held if each.name == file.name]:
            return namesakes[0]
        if not (opened := _opened(file)):
            return None
        alike, new = [], (table_name(file.name), opened)
        for name, first in {each.table: each for each in reversed(held)}.items():
            if own := _opened(first):
                if are_one_table(new, (table_name(first.name), own)):
                    return name
                alike += [name] if columns_in(own) == columns_in(opened) else []
        return alike[0] if len(alike) == 1 else None

    def _place(self, files: Sequence[File]) -> None:
        """Files of one layout are a log. Others become tables, each with its likely role."""
        is_a_log = not self.draft.record.has_tables
        opened = {file: _opened(file) for file in files} if files[1:] or not is_a_log else {}
        groups = _grouped(opened)
        layouts = {columns_in(table) for table in opened.values() if table}
        if is_a_log and (len(layouts) <= 1 or len(groups) == 1):
            self.draft.take(EVENTS, files, replacing=True)
            return
        self.tables.begin()
        named: dict[str, list[File]] = {}
        for group in groups:
            named[_free_name(group, [*self.tables.answers, *named])] = group
        has_events = any(
            own.get("role", Role.EVENTS) == Role.EVENTS for own in self.tables.answers.values()
        )
        firsts = {name: opened[group[0]] for name, group in named.items()}
        for name, role in likely_roles(firsts, has_events=has_events).items():
            self.tables.keep(TablePlan(name=name), named[name], role=role.value)


def _opened(file: File) -> Table | None:
    """What is wrong with a file is said once it is part of the draft."""
    try:
        return Inputs.of_log([replace(file, table="")]).open(EVENTS, "", sheets=(), encoding=None)
    except InputError:
        return None


def _grouped(opened: dict[File, Table | None]) -> list[list[File]]:
    def are_alike(one: File, other: File) -> bool:
        first, second = opened[one], opened[other]
        if not (first and second):
            return False
        return are_one_table((table_name(one.name), first), (table_name(other.name), second))

    groups: list[list[File]] = []
    for file in opened:
        if home := next((group for group in groups if are_alike(group[0], file)), None):
            home.append(file)
        else:
            groups.append([file])
    return groups


def _free_name(files: Sequence[File], taken: Sequence[str]) -> str:
    names = [table_name(file.name) for file in files]
    name = ("_".join(shared_words(names)) if names[1:] else "") or names[0]
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, names[0], *numbered) if each not in taken)


def likely_table(experiment: Experiment, file: str, tables: Sequence[str]) -> str:
    """Choose which of a saved experiment's tables a newer file is of, by its name."""
    name = table_name(file)
    known = [(each.table, table_name(each.name)) for each in experiment.record.files]
    known = [each for each in (*known, *zip(tables, tables, strict=True)) if each[0] in tables]
    same = (table for table, own in known if own == name)
    alike = (table for table, own in known if shared_words([own, name]))
    by_role = (each for each in tables if likely_role(each) == likely_role(name) != Role.EVENTS)
    primary = [each for each in tables if each == experiment.plan.primary.table]
    return next(chain(same, by_role, alike, primary, tables))
