"""Opening the store. One that is damaged, foreign or too new is refused before any write."""

import errno
import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from platformdirs import user_data_path

from abcore.core.messages import InputError, Message, say
from abcore.experiments.store import migrations
from abcore.experiments.store.schema import TABLES, VERSION, format_of, table_names

_APPLICATION_ID = 0x41424352  # "ABCR"
_WAIT_SECONDS = 60
_CHECKED_WHOLE_BELOW_BYTES = 64 * 2**20
_NO_ROOM = (errno.EFBIG, errno.ENOSPC, errno.EDQUOT)
_SETTINGS = """
    PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY;
    PRAGMA secure_delete = ON; BEGIN"""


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
        with closing(_begun(path, write=write)) as connection:
            is_new = _is_new(connection, what)
            if write:
                _begin_writing(connection, path, what, is_new=is_new)
            elif is_new:
                _create_tables(connection, "TEMP TABLE")
            elif format_of(connection) < VERSION:
                migrations.show_as_current(connection)
            yield connection
            connection.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        raise StoreError(say(_cause(error), what=what)) from None


def _begun(path: Path, *, write: bool) -> sqlite3.Connection:
    """Reading a store that does not exist yet finds it empty, and creates nothing."""
    if write:
        _create_private(path)
    target = path if write or path.exists() else ":memory:"
    try:
        return _connected(target, _SETTINGS)
    except sqlite3.Error as error:
        if write or _cause(error) != "full_disk":
            raise
        # Readers share an index in a file. One that has the store to itself keeps it in memory.
        return _connected(target, f"PRAGMA locking_mode = EXCLUSIVE; {_SETTINGS}")


def _connected(target: Path | str, settings: str) -> sqlite3.Connection:
    connection = sqlite3.connect(target, timeout=_WAIT_SECONDS, isolation_level=None)
    connection.row_factory = sqlite3.Row
    try:
        connection.executescript(f"{settings}; SELECT 1 FROM sqlite_master LIMIT 1")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _create_private(path: Path) -> None:
    """SQLite gives its other files the same mode. Access that only a group was given is kept."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not path.exists():
        path.touch(0o600)
    elif path.stat().st_mode & stat.S_IROTH:
        with suppress(PermissionError):  # It is someone else's.
            path.chmod(path.stat().st_mode & stat.S_IRWXU)


def _is_new(connection: sqlite3.Connection, what: Message) -> bool:
    (owner,) = connection.execute("PRAGMA application_id").fetchone()
    version, tables = format_of(connection), table_names(connection)
    if not (owner or version or tables):
        return True
    if owner != _APPLICATION_ID:
        raise StoreError(say("foreign_store", what=what))
    if version > VERSION:
        raise StoreError(say("newer_store", what=what, found=version, known=VERSION))
    if not tables >= (TABLES.keys() if version == VERSION else migrations.TABLES_OF_EVERY_FORMAT):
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
        _create_tables(connection, "TABLE")
    else:
        _check_sound(connection, path, what)
        if format_of(connection) == VERSION:
            return
        migrations.upgrade(connection)
    connection.execute(f"PRAGMA user_version = {VERSION}")


def _create_tables(connection: sqlite3.Connection, kind: str) -> None:
    for name, columns in TABLES.items():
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
