"""Experiments' copies of their data.

A file is cut into chunks that are named by their content, so one that only grew costs a write of
its end alone.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator

from abcore.messages import refusal, say
from abcore.sources.files.listing import File
from abcore.sources.table import Role
from abcore.store.database import damaged
from abcore.store.record import Record, StoredFile

_CHUNK_BYTES = 4 * 2**20


def _pieces(file: File) -> Iterator[tuple[str, bytes]]:
    with file.path.open("rb") as stream:
        while content := stream.read(_CHUNK_BYTES):
            yield hashlib.sha256(content).hexdigest(), content


def described(files: Iterable[tuple[File, Role]]) -> tuple[StoredFile, ...]:
    return tuple(
        StoredFile(role=role, name=file.name, chunks=tuple(digest for digest, _ in _pieces(file)))
        for file, role in files
    )


def keep(connection: sqlite3.Connection, record: Record, files: Iterable[File]) -> None:
    """Hold just the record's chunks. `files` have any that are not held yet."""
    wanted = {digest for each in record.files for digest in each.chunks}
    listed = connection.execute("SELECT digest FROM chunks WHERE experiment = ?", [record.id])
    held = {digest for (digest,) in listed}
    connection.executemany(
        "DELETE FROM chunks WHERE experiment = ? AND digest = ?",
        [(record.id, digest) for digest in held - wanted],
    )
    lacking = wanted - held
    for file in files:
        for digest, content in _pieces(file) if lacking else ():
            if digest in lacking:
                connection.execute(
                    "INSERT INTO chunks VALUES (?, ?, ?)", [record.id, digest, content]
                )
                lacking.remove(digest)
    if lacking:
        raise refusal("changed_while_saved")


def copy_out(connection: sqlite3.Connection, record: Record, stored: StoredFile) -> File:
    """As a temporary file."""
    file = File.temporary(stored.name)
    query = "SELECT content FROM chunks WHERE experiment = ? AND digest = ?"
    with file.path.open("wb") as out:
        for digest in stored.chunks:
            (content,) = connection.execute(query, [record.id, digest]).fetchone() or [None]
            if not isinstance(content, bytes) or hashlib.sha256(content).hexdigest() != digest:
                raise damaged(say("what.copy", name=record.name))
            out.write(content)
    return file
