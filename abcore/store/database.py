"""Opening the store. One that is damaged, foreign or too new is refused before any write."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from platformdirs import user_data_path

from abcore.messages import InputError, Message, say

VERSION = 2
_APPLICATION_ID = 0x41424352  # "ABCR"
_WAIT_SECONDS = 60
_CHECKED_WHOLE_BELOW_BYTES = 64 * 2**20
_NO_ROOM = (errno.EFBIG, errno.ENOSPC, errno.EDQUOT)
_TABLES = {
    "experiments": """
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        hypothesis TEXT NOT NULL, archived INTEGER NOT NULL, revision INTEGER NOT NULL,
        created_at TEXT NOT NULL, updated_at TEXT NOT NULL, checked_at TEXT NOT NULL,
        follow TEXT, stale TEXT, files TEXT NOT NULL, measured TEXT NOT NULL, sums BLOB NOT NULL""",
    "chunks": """
        experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
        digest TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (experiment, digest)""",
    "history": """
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
        at TEXT NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL, due REAL""",
}
_ADDED_TABLES = {
    "earlier": """
        experiment INTEGER PRIMARY KEY REFERENCES experiments ON DELETE CASCADE,
        updated_at TEXT NOT NULL, checked_at TEXT NOT NULL, follow TEXT, stale TEXT,
        files TEXT NOT NULL, measured TEXT NOT NULL, sums BLOB NOT NULL""",
    "contents": "digest TEXT PRIMARY KEY, content BLOB NOT NULL",
    "waiting": "key TEXT PRIMARY KEY, content TEXT NOT NULL",
    "holds": "webhook TEXT PRIMARY KEY, until REAL NOT NULL, reason TEXT NOT NULL",
}
"""Format 1 has none of these. They come with the first write."""


class StoreError(InputError):
    """The store itself failed, as opposed to the data given to it."""

    may_pass = True


def store_path() -> Path:
    if home := os.environ.get("ABCORE_HOME"):
        return Path(home).expanduser() / "abcore.sqlite"
    return user_data_path("abcore", appauthor=False) / "abcore.sqlite"


def damaged(what: Message) -> StoreError:
    return StoreError(say("damaged_store", what=what))


@contextmanager
def transaction(path: Path, what: Message, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """All of it happens or none does. `what` is the store's name in messages."""
    try:
        with closing(_connect(path, write=write)) as connection:
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; BEGIN")
            is_new = _is_new(connection, what)
            if write:
                _begin_writing(connection, path, what, is_new=is_new)
            else:
                _create_missing_tables(connection, "TEMP TABLE")
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        raise StoreError(say(_cause(error), what=what)) from None


def _connect(path: Path, *, write: bool) -> sqlite3.Connection:
    """Reading a store that does not exist yet finds it empty, and creates nothing."""
    if write:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    target = path if write or path.exists() else ":memory:"
    return sqlite3.connect(target, timeout=_WAIT_SECONDS, isolation_level=None)


def _is_new(connection: sqlite3.Connection, what: Message) -> bool:
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    tables = _tables(connection)
    if not (owner or version or tables):
        return True
    if owner != _APPLICATION_ID:
        raise StoreError(say("foreign_store", what=what))
    if version > VERSION:
        raise StoreError(say("newer_store", what=what, found=version, known=VERSION))
    if not tables >= _TABLES.keys():
        raise damaged(what)
    return False


def _begin_writing(
    connection: sqlite3.Connection, path: Path, what: Message, *, is_new: bool
) -> None:
    connection.execute("ROLLBACK")
    if is_new:
        connection.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
    connection.execute("BEGIN IMMEDIATE")
    if _is_new(connection, what):  # Another writer may have made it while this one waited.
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    else:
        _check_sound(connection, path, what)
    _create_missing_tables(connection, "TABLE")
    connection.execute(f"PRAGMA user_version = {VERSION}")


def _tables(connection: sqlite3.Connection) -> set[str]:
    listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    return {name for (name,) in listed}


def _create_missing_tables(connection: sqlite3.Connection, kind: str) -> None:
    present = _tables(connection)
    for name, columns in (_TABLES | _ADDED_TABLES).items():
        if name not in present:
            connection.execute(f"CREATE {kind} {name} ({columns})")


def _check_sound(connection: sqlite3.Connection, path: Path, what: Message) -> None:
    """A large store's data are checked against their digests when read, not before every write."""
    is_small = path.stat().st_size < _CHECKED_WHOLE_BELOW_BYTES
    for part in [""] if is_small else ["(experiments)", "(history)"]:
        if connection.execute(f"PRAGMA quick_check{part}").fetchone()[0] != "ok":
            raise damaged(what)


def _cause(error: sqlite3.Error | OSError) -> str:
    if isinstance(error, OSError):
        return "full_disk" if error.errno in _NO_ROOM else "locked_store"
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return "full_disk"
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return "busy_store"
    if code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
        return "locked_store"
    return "damaged_store"
