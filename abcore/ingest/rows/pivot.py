"""Rows as a spreadsheet's pivot takes them, which knows nothing of exposure."""

from enum import IntEnum

import numpy as np

from abcore.core.shards import Rows
from abcore.core.timeline import NEVER
from abcore.ingest.rows.account import tables_of
from abcore.ingest.rows.membership import Groups, numbered_users
from abcore.ingest.rows.tally import hash_of


class Pivot(IntEnum):
    """Each of these is one step nearer to how abcore counts. In all, a user's every row counts."""

    PLAIN = 1
    """A row is in the arm that it names, so a user may be in several."""
    ONE_ARM_EACH = 2
    EVERY_USER = 3
    """The assigned users who have no row count too."""


def pivoted(pivot: Pivot, arms: Groups, outcome_tables: tuple[int, ...], rows: Rows) -> Rows:
    """Give every row an arm, so that its user is in the experiment from the first row on."""
    user, count = numbered_users(rows["key"])
    named = np.flatnonzero(arms.of_label[rows["arm"]] >= 0)
    entry = np.full(count, NEVER)
    np.minimum.at(entry, user[named], rows["time"][named])
    first = named[rows["time"][named] == entry[user[named]]]
    label = np.full(count, -1, rows["arm"].dtype)
    label[user[first]] = rows["arm"][first]
    changed = {"arm": label[user]}
    if pivot is Pivot.PLAIN:
        changed["arm"][named] = rows["arm"][named]
        changed["key"] = hash_of([rows["key"], changed["arm"]])
    if pivot is Pivot.EVERY_USER or not outcome_tables:
        return rows | changed
    kept = np.isin(tables_of(rows["place"]), outcome_tables)
    return {name: column[kept] for name, column in (rows | changed).items()}
