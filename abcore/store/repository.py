"""Experiments in and out of the store, each change in one transaction."""

import hashlib
import json
import sqlite3
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path

from abcore.errors import InputError, quoted, suggestion
from abcore.ingest.files import File, Scratch
from abcore.store import codec
from abcore.store.database import damaged, store_path, transaction
from abcore.store.experiment import Entry, Experiment, Follow, StoredFile

MAX_NAME = 100
_CHUNK_BYTES = 4 * 2**20


class ChangedMeanwhileError(InputError):
    """Someone else wrote the experiment since it was read."""


def _pieces(file: File) -> Iterator[tuple[str, bytes]]:
    with file.path.open("rb") as stream:
        while content := stream.read(_CHUNK_BYTES):
            yield hashlib.sha256(content).hexdigest(), content


def described(file: File, role: str) -> StoredFile:
    return StoredFile(role, file.name, tuple(digest for digest, _ in _pieces(file)))


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"An experiment needs a name of 1 to {MAX_NAME} printable characters. Choose one.")
    return name


def _key(name: str) -> str:
    return " ".join(name.split()).casefold().encode(errors="replace").decode()


@dataclass(frozen=True)
class Store:
    path: Path = field(default_factory=store_path)
    what: str = "The store of saved experiments (abcore.sqlite, in ABCORE_HOME or your data folder)"

    def transaction(self, *, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path, self.what, write=write)

    def names(self, *, archived: bool | None = None) -> list[str]:
        with self.transaction() as connection:
            rows = connection.execute("SELECT name, archived FROM experiments ORDER BY key").fetchall()
        return [row["name"] for row in rows if archived in (None, bool(row["archived"]))]

    def revisions(self) -> dict[int, int]:
        with self.transaction() as connection:
            return {row["id"]: row["revision"] for row in connection.execute("SELECT id, revision FROM experiments")}

    def require_free(self, name: str) -> None:
        if _key(name) in map(_key, self.names()):
            raise _taken(name)

    def load(self, name: str) -> Experiment:
        with self.transaction() as connection:
            row = connection.execute("SELECT * FROM experiments WHERE key = ?", [_key(name)]).fetchone()
            history = connection.execute(
                "SELECT * FROM history WHERE experiment = ? ORDER BY id", [row and row["id"]]
            ).fetchall()
        if row is None:
            others = self.names()
            raise InputError(
                f"There is no saved experiment {quoted(name)}. "
                f"{suggestion(name, others) if others else 'Save one first.'}"
            )
        try:
            follow = row["follow"] and json.loads(row["follow"])
            experiment = Experiment(
                row["name"],
                row["hypothesis"],
                codec.decode(row["measured"], row["sums"]),
                tuple(
                    StoredFile(each["role"], each["name"], tuple(each["chunks"])) for each in json.loads(row["files"])
                ),
                datetime.fromisoformat(row["created_at"]),
                datetime.fromisoformat(row["updated_at"]),
                datetime.fromisoformat(row["checked_at"]),
                follow and Follow(tuple(follow["paths"]), follow["assignments"], follow["signature"]),
                row["stale"],
                bool(row["archived"]),
                tuple(Entry(datetime.fromisoformat(e["at"]), e["kind"], json.loads(e["detail"])) for e in history),
                row["id"],
                row["revision"],
            )
            experiment.history_rows(), experiment.warnings
        except (ValueError, LookupError, TypeError, AttributeError, EOFError, zipfile.BadZipFile):
            raise damaged(f"The saved experiment {quoted(name)}") from None
        return experiment

    def load_all(self, *, archived: bool | None) -> tuple[list[Experiment], dict[str, str]]:
        """The experiments, those needing action first; and by name, why any could not be loaded."""
        found, faults = [], {}
        for name in self.names(archived=archived):
            try:
                found.append(self.load(name))
            except InputError as error:
                faults[name] = str(error)
        return sorted(found, key=lambda each: (each.archived, each.urgency)), faults

    def write(
        self,
        experiment: Experiment,
        *,
        entries: Sequence[Entry] = (),
        sources: Iterable[File] = (),
        announce: bool = True,
    ) -> Experiment:
        """Insert or update, adding `entries` to the history. `sources` hold whatever chunks the store lacks."""
        measured, sums = codec.encode(experiment.measured)
        values = {
            "key": _key(experiment.name),
            "name": experiment.name,
            "hypothesis": experiment.hypothesis,
            "archived": experiment.archived,
            "revision": experiment.revision + 1,
            "created_at": experiment.created_at.isoformat(),
            "updated_at": experiment.updated_at.isoformat(),
            "checked_at": experiment.checked_at.isoformat(),
            "follow": experiment.follow and json.dumps(asdict(experiment.follow)),
            "stale": experiment.stale,
            "files": json.dumps([asdict(each) for each in experiment.files]),
            "measured": measured,
            "sums": sums,
        }
        with self.transaction(write=True) as connection:
            number = _upsert(connection, experiment, values)
            _keep_chunks(connection, number, experiment.files, sources)
            connection.executemany(
                "INSERT INTO history (experiment, at, kind, detail, due) VALUES (?, ?, ?, ?, ?)",
                [
                    (
                        number,
                        e.at.isoformat(),
                        e.kind,
                        json.dumps(e.detail),
                        0 if announce and e.kind == "state" else None,
                    )
                    for e in entries
                ],
            )
        return replace(experiment, id=number, revision=experiment.revision + 1, history=(*experiment.history, *entries))

    def delete(self, name: str) -> None:
        """Works on an experiment that is too damaged to load."""
        if _key(name) not in map(_key, self.names()):
            self.load(name)
        with self.transaction(write=True) as connection:
            connection.execute("DELETE FROM experiments WHERE key = ?", [_key(name)])

    def copy_out(self, experiment: Experiment, scratch: Scratch) -> list[File]:
        """The experiment's data, as files again, in the order of `experiment.files`."""
        files = [File(stored.name, scratch.path()) for stored in experiment.files]
        with self.transaction() as connection:
            if not connection.execute(
                "SELECT 1 FROM experiments WHERE id = ? AND revision = ?", [experiment.id, experiment.revision]
            ).fetchone():
                raise _changed(experiment)
            for stored, file in zip(experiment.files, files, strict=True):
                with file.path.open("wb") as out:
                    for digest in stored.chunks:
                        row = connection.execute(
                            "SELECT content FROM chunks WHERE experiment = ? AND digest = ?", [experiment.id, digest]
                        ).fetchone()
                        if row is None or not isinstance(row[0], bytes) or hashlib.sha256(row[0]).hexdigest() != digest:
                            raise damaged(f"The copy of the data of {quoted(experiment.name)}")
                        out.write(row[0])
        return files


def _taken(name: str) -> InputError:
    return InputError(
        f"An experiment called {quoted(name)} is already saved. Choose another name, or update that one with new data."
    )


def _changed(experiment: Experiment) -> InputError:
    return ChangedMeanwhileError(
        f"{quoted(experiment.name)} was changed by someone else just now. Nothing was lost: try again."
    )


def _upsert(connection: sqlite3.Connection, experiment: Experiment, values: dict[str, object]) -> int:
    if experiment.id:
        settings = ", ".join(f"{column} = ?" for column in values)
        query = f"UPDATE experiments SET {settings} WHERE id = ? AND revision = ?"
        if not connection.execute(query, [*values.values(), experiment.id, experiment.revision]).rowcount:
            raise _changed(experiment)
        return experiment.id
    try:
        query = f"INSERT INTO experiments ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return connection.execute(query, list(values.values())).lastrowid or 0
    except sqlite3.IntegrityError:
        raise _taken(experiment.name) from None


def _keep_chunks(
    connection: sqlite3.Connection, number: int, files: Sequence[StoredFile], sources: Iterable[File]
) -> None:
    """Chunks are named by their content, so a file that only grew costs a write of its end alone."""
    wanted = {digest for each in files for digest in each.chunks}
    held = {row[0] for row in connection.execute("SELECT digest FROM chunks WHERE experiment = ?", [number])}
    connection.executemany(
        "DELETE FROM chunks WHERE experiment = ? AND digest = ?", [(number, each) for each in held - wanted]
    )
    lacking = wanted - held
    for digest, content in (piece for file in sources if lacking for piece in _pieces(file)):
        if digest in lacking:
            connection.execute("INSERT INTO chunks VALUES (?, ?, ?)", [number, digest, content])
            lacking.remove(digest)
    if lacking:
        raise InputError("The data changed while they were being saved. Nothing was lost: try again.")
