"""The labels that a person may pick from, for an event or a filter."""

from abcore.parsing import missing
from abcore.parsing.labels import ANY, fold, natural_order
from abcore.plans.values import Match
from abcore.schema import vocabulary as words
from abcore.schema.experiments import experiment_columns
from abcore.schema.sampled import MOST_COLUMNS_TRIED, holds_dates, is_filled, labels_in
from abcore.sources.table import Table

_MOST_LABELS = 200
_FEW_IN_THE_SAMPLE = 60
_ROWS_SEARCHED = 1_000_000


def matches_in(table: Table) -> list[Match]:
    """List the labels to pick from: events, then each column of a few labels, then "filled" for
    gaps.
    """
    named = [*words.ranked(table.columns, words.EVENT)[:2], *experiment_columns(table.columns)]
    labels = {column: table.labels(column, _MOST_LABELS) for column in named}
    others = [column for column in table.columns if column not in named]
    few = [each for each in others if len(labels_in(table, each)) <= _FEW_IN_THE_SAMPLE]
    few = [column for column in few[:MOST_COLUMNS_TRIED] if not holds_dates(table, column)]
    labels |= _commonest(table, few)
    matches = [
        Match(column, label)
        for column, own in labels.items()
        for label in own
        if fold(label) not in missing.LABELS
    ]
    sparse = [column for column in others[:MOST_COLUMNS_TRIED] if not is_filled(table, column)]
    return matches + [
        Match(column, ANY) for column in (*sparse, *experiment_columns(table.columns))
    ]


def _commonest(table: Table, columns: list[str]) -> dict[str, list[str]]:
    """Find each column's commonest labels, in one pass over the first rows of each part."""
    found: dict[str, set[str]] = {column: set() for column in columns}
    for part in table.parts if columns else ():
        cells = [f"trim({part.cell(each).text}) AS x{at}" for at, each in enumerate(columns)]
        most = _ROWS_SEARCHED // len(table.parts)
        rows = f"SELECT {', '.join(cells)} {part.sound_rows} LIMIT {most}"
        tops = [f"approx_top_k(x{at}, {_MOST_LABELS})" for at in range(len(columns))]
        (by_column,) = part.query(f"SELECT {', '.join(tops)} FROM ({rows})")
        for column, labels in zip(columns, by_column, strict=True):
            found[column].update(labels or ())
    return {column: sorted(own, key=natural_order)[:_MOST_LABELS] for column, own in found.items()}
