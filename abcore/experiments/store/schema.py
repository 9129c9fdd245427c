"""The store's tables. docs/monitoring.md says what each holds."""

import sqlite3

VERSION = 3
_OF_AN_EXPERIMENT = "REFERENCES experiments ON DELETE CASCADE"
TABLES = {
    "experiments": """
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        hypothesis TEXT NOT NULL, archived INTEGER NOT NULL, revision INTEGER NOT NULL,
        created_at TEXT NOT NULL, updated_at TEXT NOT NULL, checked_at TEXT NOT NULL,
        follow TEXT, stale TEXT, files TEXT NOT NULL, measured TEXT NOT NULL, sums BLOB NOT NULL""",
    "chunks": f"""
        experiment INTEGER NOT NULL {_OF_AN_EXPERIMENT},
        digest TEXT NOT NULL, PRIMARY KEY (experiment, digest)""",
    "contents": "digest TEXT PRIMARY KEY, content BLOB NOT NULL",
    "history": f"""
        id INTEGER PRIMARY KEY AUTOINCREMENT, experiment INTEGER NOT NULL {_OF_AN_EXPERIMENT},
        at TEXT NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL, due REAL""",
    "earlier": f"""
        experiment INTEGER PRIMARY KEY {_OF_AN_EXPERIMENT},
        updated_at TEXT NOT NULL, checked_at TEXT NOT NULL, follow TEXT, stale TEXT,
        files TEXT NOT NULL, measured TEXT NOT NULL, sums BLOB NOT NULL""",
    "waiting": "key TEXT PRIMARY KEY, content TEXT NOT NULL",
    "holds": "webhook TEXT PRIMARY KEY, until REAL NOT NULL, reason TEXT NOT NULL",
}


def table_names(connection: sqlite3.Connection) -> set[str]:
    listed = connection.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'")
    return {name for (name,) in listed}


def format_of(connection: sqlite3.Connection) -> int:
    """0 for a database that nothing has been written to."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    return int(version)
