"""What a table's sample says of its columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from abcore.core.limits import MAX_SEGMENTS
from abcore.ingest import times
from abcore.ingest.cells import fold, has_label, mentions, words_in
from abcore.ingest.columns.spelling import is_numeric, time_kind
from abcore.ingest.sources.table import Table

MOST_COLUMNS_TRIED = 60
_NEARLY_ALL = 0.9
_LOOKS_LIKE_A_DATE = re.compile(r"\d[-/.]\w+[-/.]\d|[A-Za-z]{3}.* \d|\d [A-Za-z]{3}")


def free_columns(table: Table, taken: Collection[str | None]) -> list[str]:
    return [column for column in table.columns if column not in taken]


def labels_in(table: Table, column: str) -> set[str]:
    return {fold(text) for text in table.sample(column) if text}


def holds_label(table: Table, column: str, label: str) -> bool:
    """Whether any row has this label. Only if the first rows do not are the others searched."""

    def work() -> bool:
        is_sampled = fold(label) in labels_in(table, column)
        return is_sampled or table.has_row(lambda part: has_label(part.cell(column), label))

    return table.remembered(("label", column, label), work)


def share_with_several(groups: Sequence[object], labels: Sequence[str]) -> float:
    """The share of the groups, such as users, whose rows have more than one label."""
    seen = defaultdict(set)
    for group, label in zip(groups, labels, strict=True):
        if label:
            seen[group].add(fold(label))
    return sum(len(each) > 1 for each in seen.values()) / max(len(seen), 1)


def says_the_same(table: Table, one: str, other: str) -> bool:
    """Whether two columns group the rows alike, as a variant's id and its name do."""
    cells = zip(table.sample(one), table.sample(other), strict=True)
    pairs = {(fold(left), fold(right)) for left, right in cells if left and right}
    return len(pairs) == len(dict(pairs)) == len({right for _, right in pairs})


def is_filled(table: Table, column: str) -> bool:
    return len(table.present(column)) >= _NEARLY_ALL * len(table.sample(column))


def kind_of_dates(table: Table, column: str) -> str | None:
    """Bare numbers are dates only under a name that says so."""
    texts = table.present(column)
    if not texts or not re.search(r"\d", texts[0]):
        return None
    is_named = mentions(column, ("time", "date")) or words_in(column)[-1:] in (
        ["at"],
        ["ts"],
        ["dt"],
    )
    if not is_named and not _LOOKS_LIKE_A_DATE.search(texts[0]):
        return None
    kind = time_kind(table, texts)
    return None if kind == times.NUMBERED else kind


def holds_dates(table: Table, column: str) -> bool:
    return kind_of_dates(table, column) is not None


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
