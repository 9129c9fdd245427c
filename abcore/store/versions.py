"""The version that an experiment had before its data were last changed."""

import json
import sqlite3
from typing import Any

_COLUMNS = "updated_at, checked_at, follow, stale, files, measured, sums"


def keep_current(connection: sqlite3.Connection, experiment: int) -> None:
    """Keep the current version as the earlier one, in place of any that was kept before."""
    connection.execute(
        f"""INSERT OR REPLACE INTO earlier (experiment, {_COLUMNS})
        SELECT id, {_COLUMNS} FROM experiments WHERE id = ?""",
        [experiment],
    )


def exists(connection: sqlite3.Connection, experiment: int) -> bool:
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
