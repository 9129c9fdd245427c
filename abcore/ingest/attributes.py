"""The columns that seem to describe users before they enter, and so could be covariates."""

from abcore.config.tables import Role
from abcore.ingest.cells import words_in
from abcore.ingest.columns.sample import (
    MOST_COLUMNS_TRIED,
    free_columns,
    holds_dates,
    is_filled,
    labels_in,
    says_the_same,
    share_with_several,
)
from abcore.ingest.columns.spelling import is_numeric
from abcore.ingest.reading import Reading
from abcore.ingest.sources.table import Table
from abcore.metrics.registry import quantities_of

_MOST_LABELS = 20
_FLAGS = {"true", "false", "yes", "no", "y", "n", "t", "f"}
_EARLIER = {"pre", "prior", "previous", "before", "past", "history"}


def attributes_in(reading: Reading) -> list[str]:
    """List the columns that the metrics do not use, and in which every user has one value."""
    if not reading.extraction:
        return []
    wanted = [each for each in quantities_of(reading.plan) if not each.is_grouping]
    used = {column for each in wanted for column in each.columns}
    for projection in reading.extraction.projections:
        scanned = [each.column for each in projection.scan_columns if each.is_grouping]
        used |= {name for name, _ in projection.definitions.read if name not in scanned}
    found = []
    for own in reading.extraction.layout.tables:
        table = own.table
        users = table.sampled_users(own.user)
        taken = {
            *used,
            *own.user,
            own.alias,
            own.exposure,
            own.arm,
            own.time,
            reading.plan.design.cluster,
        }
        for column in free_columns(table, taken)[:MOST_COLUMNS_TRIED]:
            varies = users and share_with_several(users, table.sample(column))
            is_the_arm = own.arm and says_the_same(table, own.arm, column)
            if not (varies or is_the_arm) and _is_known_at_entry(table, column):
                found.append(column)
    return list(dict.fromkeys(found))


def _is_known_at_entry(table: Table, column: str) -> bool:
    """Among events, a number or a flag may well be an outcome, unless its name dates it earlier."""
    labels = labels_in(table, column)
    if len(labels) < 2 or not is_filled(table, column) or holds_dates(table, column):
        return False
    if is_numeric(table, column) or labels <= _FLAGS:
        return table.role is not Role.EVENTS or not _EARLIER.isdisjoint(words_in(column))
    return len(labels) <= _MOST_LABELS
