"""Opening the store. One that is damaged, foreign or newer than this code is refused before anything is written."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from platformdirs import user_data_path

from abcore.errors import InputError

VERSION = 1
_APPLICATION_ID = 0x41424352  # "ABCR"
_WAIT_SECONDS = 60
_CHECKED_WHOLE_BELOW_BYTES = 64 * 2**20
_TABLES = {
    "experiments": """id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        hypothesis TEXT NOT NULL, archived INTEGER NOT NULL, revision INTEGER NOT NULL, created_at TEXT NOT NULL,
        updated_at TEXT NOT NULL, checked_at TEXT NOT NULL, follow TEXT, stale TEXT, files TEXT NOT NULL,
        measured TEXT NOT NULL, sums BLOB NOT NULL""",
    "chunks": """experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE, digest TEXT NOT NULL,
        content BLOB NOT NULL, PRIMARY KEY (experiment, digest)""",
    "history": """id INTEGER PRIMARY KEY AUTOINCREMENT, experiment INTEGER NOT NULL REFERENCES experiments ON DELETE
        CASCADE, at TEXT NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL, due REAL""",
}


class StoreError(InputError):
    """The store itself failed, as opposed to the data given to it."""


def store_path() -> Path:
    home = os.environ.get("ABCORE_HOME")
    return (Path(home).expanduser() if home else user_data_path("abcore", appauthor=False)) / "abcore.sqlite"


def damaged(what: str) -> StoreError:
    return StoreError(
        f"{what} is damaged. It has been left as it is: restore it from a backup or an export, or move it aside."
    )


def _explained(error: sqlite3.Error | OSError, what: str) -> StoreError:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", None) in (27, 28, 122):
        return StoreError(
            f"{what} cannot be written: the disk is full or failing. Nothing was changed. "
            "Free some space and try again."
        )
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return StoreError(f"{what} is busy with another long write. Nothing was changed. Try again shortly.")
    if isinstance(error, OSError) or code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
        return StoreError(
            f"{what} cannot be opened for writing. Check its folder's permissions, or set ABCORE_HOME to another."
        )
    return damaged(what)


def _is_new(connection: sqlite3.Connection, what: str) -> bool:
    owner, version = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    tables = {row[0] for row in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}
    if not (owner or version or tables):
        return True
    if owner != _APPLICATION_ID:
        raise StoreError(
            f"{what} was not written by abcore. It has been left as it is: choose another, or move it aside."
        )
    if version > VERSION:
        raise StoreError(
            f"{what} was written by a newer abcore (format {version}; this one reads {VERSION}). It has "
            "been left as it is: upgrade abcore."
        )
    if not tables >= _TABLES.keys():
        raise damaged(what)
    return False


def _create(connection: sqlite3.Connection) -> None:
    for name, columns in _TABLES.items():
        connection.execute(f"CREATE TABLE {name} ({columns})")
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {VERSION}")


def _check_sound(connection: sqlite3.Connection, path: Path, what: str) -> None:
    """A large store's data are checked against their digests when they are read, rather than before every write."""
    for part in [""] if path.stat().st_size < _CHECKED_WHOLE_BELOW_BYTES else ["(experiments)", "(history)"]:
        if connection.execute(f"PRAGMA quick_check{part}").fetchone()[0] != "ok":
            raise damaged(what)


@contextmanager
def transaction(path: Path, what: str, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """All of it happens or none does. Reading a store that does not exist yet finds it empty, and creates nothing."""
    try:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        target = path if write or path.exists() else ":memory:"
        with closing(sqlite3.connect(target, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; BEGIN")
            is_new = _is_new(connection, what)
            if write:
                connection.execute("ROLLBACK")
                if is_new:
                    connection.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
                connection.execute("BEGIN IMMEDIATE")
                _create(connection) if _is_new(connection, what) else _check_sound(connection, path, what)
            elif is_new:
                for name, columns in _TABLES.items():
                    connection.execute(f"CREATE TEMP TABLE {name} ({columns})")
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        raise _explained(error, what) from None
