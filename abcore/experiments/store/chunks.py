"""Experiments' copies of their data, and the version that each had before its data last changed."""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from abcore.core.messages import refusal, say
from abcore.experiments.record import Record, StoredFile
from abcore.experiments.store.database import StoreError
from abcore.ingest.sources.files import File, chunk_at, chunk_digests, digest_of

# Experiments' copies of their data.
#
# A file is cut into chunks that are named by their content, so one that only grew costs a write of
# its end alone, and experiments that were saved from one file share it. The table `chunks` says who
# holds which, and `contents` has the bytes.


def described(files: Iterable[File]) -> tuple[StoredFile, ...]:
    return tuple(
        StoredFile(
            name=file.name,
            chunks=chunk_digests(file.path),
            table=file.table,
            extent=file.extent,
        )
        for file in files
    )


def keep(
    connection: sqlite3.Connection, record: Record, files: Sequence[File], earlier: set[str]
) -> None:
    """Hold just the record's chunks and the `earlier` ones. `files` have any that are not held."""
    wanted = _digests(record)
    listed = connection.execute("SELECT digest FROM chunks WHERE experiment = ?", [record.id])
    held = {digest for (digest,) in listed}
    drop(connection, record, held - wanted - earlier)
    lacking = wanted - held
    for file in files:
        for place, digest in enumerate(chunk_digests(file.path) if lacking else ()):
            if digest in lacking and digest_of(content := chunk_at(file.path, place)) == digest:
                connection.execute("INSERT INTO chunks VALUES (?, ?)", [record.id, digest])
                if not _is_sound(connection, record, digest):
                    connection.execute("REPLACE INTO contents VALUES (?, ?)", [digest, content])
                lacking.remove(digest)
    if lacking and files:
        raise refusal("changed_while_saved")


def _digests(record: Record) -> set[str]:
    return {digest for each in record.files for digest in each.chunks}


def drop(connection: sqlite3.Connection, record: Record, digests: Iterable[str]) -> None:
    query = "DELETE FROM chunks WHERE experiment = ? AND digest = ?"
    connection.executemany(query, [(record.id, digest) for digest in digests])
    sweep(connection)


def sweep(connection: sqlite3.Connection, most: int = -1) -> int:
    """Remove the bytes that no experiment holds, or `most` chunks of them. Returns how many."""
    unheld = "SELECT digest FROM contents WHERE digest NOT IN (SELECT digest FROM chunks) LIMIT ?"
    return connection.execute(f"DELETE FROM contents WHERE digest IN ({unheld})", [most]).rowcount


def _bytes(connection: sqlite3.Connection, record: Record, digest: str) -> bytes:
    """Give a chunk's bytes, which are empty if it is missing."""
    query = """SELECT content FROM contents WHERE digest = ?2
        AND EXISTS (SELECT 1 FROM chunks WHERE experiment = ?1 AND digest = ?2)"""
    (content,) = connection.execute(query, [record.id, digest]).fetchone() or (None,)
    return content if isinstance(content, bytes) else b""


def _is_sound(connection: sqlite3.Connection, record: Record, digest: str) -> bool:
    return digest_of(_bytes(connection, record, digest)) == digest


def damaged_among(connection: sqlite3.Connection, record: Record) -> set[str]:
    return {each for each in _digests(record) if not _is_sound(connection, record, each)}


def copy_out(connection: sqlite3.Connection, record: Record, stored: StoredFile) -> File:
    """Copy a stored file out to a temporary one."""
    file = File.temporary(stored.name)
    with file.path.open("wb") as out:
        for digest in stored.chunks:
            out.write(_bytes(connection, record, digest))
    if chunk_digests(file.path) != stored.chunks:
        raise StoreError(say("damaged_copy", name=record.name))
    return replace(file, table=stored.table, extent=stored.extent)


_COLUMNS = "updated_at, checked_at, follow, stale, files, measured, sums"


def keep_as_earlier(connection: sqlite3.Connection, experiment: int) -> None:
    """Keep the current version as the earlier one, in place of any that was kept before."""
    connection.execute(
        f"""INSERT OR REPLACE INTO earlier (experiment, {_COLUMNS})
        SELECT id, {_COLUMNS} FROM experiments WHERE id = ?""",
        [experiment],
    )


def has_earlier(connection: sqlite3.Connection, experiment: int) -> bool:
    query = "SELECT 1 FROM earlier WHERE experiment = ?"
    return bool(connection.execute(query, [experiment]).fetchone())


def earlier_columns(connection: sqlite3.Connection, experiment: int) -> dict[str, Any] | None:
    query = f"SELECT {_COLUMNS} FROM earlier WHERE experiment = ?"
    row = connection.execute(query, [experiment]).fetchone()
    return dict(row) if row else None


def earlier_chunks(connection: sqlite3.Connection, experiment: int) -> set[str]:
    row = connection.execute(
        "SELECT files FROM earlier WHERE experiment = ?", [experiment]
    ).fetchone()
    files = json.loads(row["files"]) if row else []
    return {digest for file in files for digest in file["chunks"]}
