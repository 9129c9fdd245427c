"""Experiments' copies of their data.

A file is cut into chunks that are named by their content, so one that only grew costs a write of
its end alone, and experiments that were saved from one file share it. The table `chunks` says who
holds which, and `contents` has the bytes. Format 1 kept the bytes in `chunks`, where they may stay.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from abcore.messages import refusal, say
from abcore.sources.files.listing import File
from abcore.sources.table import Role
from abcore.store.database import StoreError
from abcore.store.record import Record, StoredFile

_CHUNK_BYTES = 4 * 2**20


def _pieces(file: File) -> Iterator[tuple[str, bytes]]:
    with file.path.open("rb") as stream:
        while content := stream.read(_CHUNK_BYTES):
            yield hashlib.sha256(content).hexdigest(), content


def described(files: Iterable[tuple[File, Role]]) -> tuple[StoredFile, ...]:
    return tuple(
        StoredFile(
            role=role,
            name=file.name,
            chunks=tuple(digest for digest, _ in _pieces(file)),
            table=file.table,
            extent=file.extent,
        )
        for file, role in files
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
        for digest, content in _pieces(file) if lacking else ():
            if digest in lacking:
                connection.execute("INSERT INTO chunks VALUES (?, ?, x'')", [record.id, digest])
                if _content(connection, record, digest) is None:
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


def sweep(connection: sqlite3.Connection) -> None:
    """Remove the bytes that no experiment holds."""
    connection.execute("DELETE FROM contents WHERE digest NOT IN (SELECT digest FROM chunks)")


def _content(connection: sqlite3.Connection, record: Record, digest: str) -> bytes | None:
    """None if the chunk is missing, or is not what its name says."""
    query = """SELECT iif(length(chunks.content), chunks.content, contents.content)
        FROM chunks LEFT JOIN contents USING (digest) WHERE experiment = ? AND digest = ?"""
    (content,) = connection.execute(query, [record.id, digest]).fetchone() or [None]
    is_sound = isinstance(content, bytes) and hashlib.sha256(content).hexdigest() == digest
    return content if is_sound else None


def damaged_among(connection: sqlite3.Connection, record: Record) -> set[str]:
    return {each for each in _digests(record) if _content(connection, record, each) is None}


def copy_out(connection: sqlite3.Connection, record: Record, stored: StoredFile) -> File:
    """As a temporary file."""
    file = File.temporary(stored.name)
    with file.path.open("wb") as out:
        for digest in stored.chunks:
            if (content := _content(connection, record, digest)) is None:
                raise StoreError(say("damaged_copy", name=record.name))
            out.write(content)
    return replace(file, table=stored.table, extent=stored.extent)
