"""Experiments in and out of the store, with each change in one transaction."""

import hashlib
import json
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from abcore.analysis.aggregates import Aggregates
from abcore.core.messages import InputError, Message, refusal, say, suggestion
from abcore.experiments.record import About, Entry, Record, StateChange, StoredFile
from abcore.experiments.store import chunks, codec, migrations, sidecars
from abcore.experiments.store.database import StoreError, damaged, store_path, transaction
from abcore.experiments.store.schema import format_of
from abcore.experiments.store.sidecars import CardCache
from abcore.ingest.sources.files import File

# Experiments that have a plan, and no data yet.


@dataclass(frozen=True, kw_only=True)
class PlannedExperiment(About):
    settings: dict[str, Any]
    """These are the settings of its plan."""
    was: tuple[str, ...] = ()
    """It had these names before, so that old links still find it."""


def _planned_experiments(connection: sqlite3.Connection) -> dict[str, PlannedExperiment]:
    """Give every planned experiment under its key."""
    rows = connection.execute("SELECT key, content FROM waiting ORDER BY key")
    return {key: msgspec.convert(json.loads(content), PlannedExperiment) for key, content in rows}


def _add_planned(connection: sqlite3.Connection, key: str, waiting: PlannedExperiment) -> None:
    content = json.dumps(msgspec.to_builtins(waiting))
    connection.execute("INSERT INTO waiting VALUES (?, ?)", [key, content])


def _remove_planned(connection: sqlite3.Connection, key: str) -> bool:
    """Remove a planned experiment, and return whether there was one."""
    return bool(connection.execute("DELETE FROM waiting WHERE key = ?", [key]).rowcount)


# The store itself.

_BROKEN_ARCHIVE = (EOFError, zipfile.BadZipFile, zlib.error)


class ChangedMeanwhileError(InputError):
    """Someone else wrote the experiment since it was read."""

    may_pass = True


class Fingerprint(NamedTuple):
    """One state of a saved experiment."""

    id: int
    name: str
    revision: int
    digest: str
    """This digest covers all that its result depends on."""


def _key(name: str) -> str:
    return " ".join(name.split()).casefold().encode(errors="replace").decode()


@contextmanager
def doubting(name: str) -> Iterator[None]:
    """A failure to make sense of a stored experiment means that it is damaged."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, *_BROKEN_ARCHIVE):
        raise damaged(say("what.experiment", name=name)) from None


@dataclass(frozen=True)
class Store:
    path: Path = field(default_factory=store_path)
    what: Message = field(default_factory=lambda: say("what.store"))
    """Its name in messages."""

    def transaction(self, *, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path, self.what, write=write)

    def names(self, *, archived: bool | None = None) -> list[str]:
        with self.transaction() as connection:
            rows = connection.execute("SELECT name, archived FROM experiments ORDER BY key")
            return [name for name, is_archived in rows if archived in (None, bool(is_archived))]

    @property
    def cards(self) -> CardCache:
        return CardCache(self.path.with_name("judged"))

    def parsed_folder(self, id: int) -> Path:
        return self.path.with_name("parsed") / str(id)

    def revisions(self) -> dict[int, int]:
        """Give each experiment's revision under its id."""
        with self.transaction() as connection:
            return dict(connection.execute("SELECT id, revision FROM experiments").fetchall())

    def version(self) -> object:
        """It changes whenever anything is saved, changed or deleted."""
        return self.revisions(), self.waiting()

    def fingerprints(self) -> list[Fingerprint]:
        with self.transaction() as connection:
            keys = connection.execute("SELECT key FROM experiments").fetchall()
            found = [_fingerprint(connection, key) for (key,) in keys]
        return [each for each in found if each]

    def fingerprint(self, name: str) -> Fingerprint:
        with self.transaction() as connection:
            found = _fingerprint(connection, name)
        if not found:
            raise self._no_such(name)
        return found

    def has(self, name: str) -> bool:
        """An experiment that waits for its first data is not counted."""
        return _key(name) in map(_key, self.names())

    def require_free(self, name: str) -> None:
        if self.has(name):
            raise refusal("name_taken", option="name", name=name)

    def name_today(self, name: str) -> str:
        """Give today's name of an experiment that may have been renamed."""
        query = """SELECT name, detail FROM history JOIN experiments ON experiment = experiments.id
            WHERE kind = 'about' ORDER BY history.id DESC"""
        with self.transaction() as connection, doubting(name):
            renamed = [
                (now, json.loads(detail)["was"]) for now, detail in connection.execute(query)
            ]
        renamed += [(each.name, was) for each in self.waiting() for was in each.was]
        later = (now for now, was in renamed if _key(was) == _key(name))
        return name if self.has(name) or self.planned_as(name) else next(later, name)

    def waiting(self) -> list[PlannedExperiment]:
        with self.transaction() as connection, doubting("waiting for data"):
            return list(_planned_experiments(connection).values())

    def planned_as(self, name: str) -> PlannedExperiment | None:
        return next((each for each in self.waiting() if _key(each.name) == _key(name)), None)

    def write_planned(self, planned: PlannedExperiment, *, in_place_of: str = "") -> None:
        key = _key(planned.name)
        with self.transaction(write=True) as connection:
            if in_place_of and not _remove_planned(connection, _key(in_place_of)):
                raise ChangedMeanwhileError(say("changed_meanwhile", name=in_place_of))
            if key in _planned_experiments(connection) or _rows(connection, key)[0]:
                raise refusal("name_taken", option="name", name=planned.name)
            _add_planned(connection, key, planned)

    def read(self, name: str) -> tuple[Record, Aggregates]:
        with self.transaction() as connection:
            row, history = _rows(connection, name)
            version = format_of(connection)
        if row is None:
            raise self._no_such(name)
        with doubting(name):
            return migrations.decoded(row, history, version)

    def read_earlier(self, name: str) -> tuple[Record, Aggregates] | None:
        """Read an experiment as it was before its last change of data, with today's history."""
        with self.transaction() as connection:
            row, history = _rows(connection, name)
            earlier = row and chunks.earlier_columns(connection, row["id"])
            version = format_of(connection)
        with doubting(name):
            return migrations.decoded(row | earlier, history, version) if row and earlier else None

    def write(
        self,
        record: Record,
        aggregates: Aggregates,
        *,
        entries: Sequence[Entry] = (),
        files: Sequence[File] = (),
        announce: bool = True,
        keep_earlier: bool = False,
        joins_plan: bool = False,
    ) -> Record:
        """Insert or update, adding `entries` to the history.

        `files` hold whatever the store lacks of the record's data. With `announce`, a change of
        state waits in the outbox. With `joins_plan`, these are the first data of the experiment
        that has been waiting under this name.
        """
        revision = record.revision + 1
        columns = codec.encode(record, aggregates) | {
            "key": _key(record.name),
            "revision": revision,
        }
        with self.transaction(write=True) as connection:
            if _remove_planned(connection, _key(record.name)) and not joins_plan:
                raise refusal("name_taken", option="name", name=record.name)
            if record.id and keep_earlier:
                chunks.keep_as_earlier(connection, record.id)
            if record.id:
                _update(connection, record, columns)
            else:
                record = replace(record, id=_insert(connection, record, columns))
            chunks.keep(connection, record, files, chunks.earlier_chunks(connection, record.id))
            for entry in entries:
                _add_entry(
                    connection, record, entry, is_due=announce and isinstance(entry, StateChange)
                )
        if self.path == store_path():  # An export needs none.
            sidecars.keep_reserve(self.path)
        return replace(record, revision=revision, history=(*record.history, *entries))

    def delete(self, name: str) -> None:
        """Works on an experiment that is too damaged to load."""
        if not (self.has(name) or self.planned_as(name)):
            raise self._no_such(name)
        try:
            self._delete(name, chunks_at_once=-1)
        except StoreError as error:
            if error.said.code != "full_disk":
                raise
            sidecars.give_up_reserve(self.path)
            shutil.rmtree(self.path.with_name("parsed"), ignore_errors=True)
            self._delete(name, chunks_at_once=1)

    def _delete(self, name: str, *, chunks_at_once: int) -> None:
        """Each transaction needs room for all that it wipes, and gives it back when it ends."""
        with self.transaction(write=True) as connection:
            found = connection.execute("SELECT id FROM experiments WHERE key = ?", [_key(name)])
            for (id,) in found.fetchall():
                connection.execute("DELETE FROM experiments WHERE id = ?", [id])
                self.cards.forget(id)
                shutil.rmtree(self.parsed_folder(id), ignore_errors=True)
            _remove_planned(connection, _key(name))
            swept = chunks.sweep(connection, chunks_at_once)
        while swept == chunks_at_once:
            with self.transaction(write=True) as connection:
                swept = chunks.sweep(connection, chunks_at_once)

    def drop_damaged_chunks(self, record: Record) -> bool:
        """So that good data can take their place. Returns whether the copy lacks any."""
        with self.transaction() as connection:
            damaged_ones = chunks.damaged_among(connection, record)
        if damaged_ones:
            with self.transaction(write=True) as connection:
                chunks.drop(connection, record, damaged_ones)
        return bool(damaged_ones)

    def copy_out(self, record: Record, wanted: Iterable[StoredFile]) -> list[File]:
        """Some of the experiment's data, as files again."""
        with self.transaction() as connection:
            query = "SELECT 1 FROM experiments WHERE id = ? AND revision = ?"
            if not connection.execute(query, [record.id, record.revision]).fetchone():
                raise _changed(record)
            return [chunks.copy_out(connection, record, stored) for stored in wanted]

    def _no_such(self, name: str) -> InputError:
        if self.planned_as(name):
            return refusal("no_data_yet", name=name)
        if others := self.names():
            return refusal("no_such_experiment", name=name, suggestion=suggestion(name, others))
        return refusal("no_such_experiment.empty", name=name)


def _rows(
    connection: sqlite3.Connection, name: str
) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
    """Fetch the experiment's row, and the rows of its history."""
    row = connection.execute("SELECT * FROM experiments WHERE key = ?", [_key(name)]).fetchone()
    query = "SELECT at, kind, detail FROM history WHERE experiment = ? ORDER BY id"
    return row and dict(row), list(map(dict, connection.execute(query, [row and row["id"]])))


def _fingerprint(connection: sqlite3.Connection, name: str) -> Fingerprint | None:
    row, history = _rows(connection, name)
    if row is None:
        return None
    sums = row.pop("sums")
    digest = hashlib.sha256(sums if isinstance(sums, bytes) else b"")
    digest.update(ascii([row, *history]).encode())
    return Fingerprint(row["id"], row["name"], row["revision"], digest.hexdigest())


def _changed(record: Record) -> InputError:
    return ChangedMeanwhileError(say("changed_meanwhile", name=record.name))


def _insert(connection: sqlite3.Connection, record: Record, columns: dict[str, object]) -> int:
    marks = ", ".join("?" * len(columns))
    query = f"INSERT INTO experiments ({', '.join(columns)}) VALUES ({marks})"
    try:
        return connection.execute(query, list(columns.values())).lastrowid or 0
    except sqlite3.IntegrityError:
        raise refusal("name_taken", option="name", name=record.name) from None


def _update(connection: sqlite3.Connection, record: Record, columns: dict[str, object]) -> None:
    settings = ", ".join(f"{column} = ?" for column in columns)
    query = f"UPDATE experiments SET {settings} WHERE id = ? AND revision = ?"
    try:
        changed = connection.execute(query, [*columns.values(), record.id, record.revision])
    except sqlite3.IntegrityError:
        raise refusal("name_taken", option="name", name=record.name) from None
    if not changed.rowcount:
        raise _changed(record)


def _add_entry(
    connection: sqlite3.Connection, record: Record, entry: Entry, *, is_due: bool
) -> None:
    due = 0 if is_due else None
    connection.execute(
        "INSERT INTO history (experiment, at, kind, detail, due) VALUES (?, ?, ?, ?, ?)",
        [record.id, entry.at.isoformat(), entry.kind, codec.entry_detail(entry), due],
    )
