"""Whether a column that describes users is read as labels or as numbers."""

from collections.abc import Sequence

from abcore.plans.limits import MAX_SEGMENTS
from abcore.schema.number_spelling import is_numeric
from abcore.schema.sampled import labels_in
from abcore.sources.table import Table

_SURELY_FEW = 10
"""A column whose first rows have no more values than this is not searched for others."""


def holds_labels(tables: Sequence[Table], column: str, *, is_grouping: bool) -> bool:
    """For segments, a few numbers are labels too."""
    return any(_holds_labels(table, column, is_grouping) for table in tables if table.rows)


def _holds_labels(table: Table, column: str, is_grouping: bool) -> bool:
    if not table.present(column):
        return is_grouping
    if not is_numeric(table, column):
        return True
    sampled = len(labels_in(table, column))
    if not is_grouping or sampled > MAX_SEGMENTS:
        return False
    return sampled <= _SURELY_FEW or len(table.labels(column, MAX_SEGMENTS + 1)) <= MAX_SEGMENTS
