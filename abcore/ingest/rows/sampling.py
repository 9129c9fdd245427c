"""Every cell of some whole users' rows, kept while the scan passes.

Users are chosen by the hash of their id, so each table gives the same ones, wherever in a file
their rows are.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from abcore.core.arrays import Bools, Ints, Keys
from abcore.core.shards import Rows
from abcore.ingest.columns.conditions import Filters
from abcore.ingest.columns.layout import Layout, TableLayout
from abcore.ingest.rows.tally import hash_of
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import ORIGINS, TRIMMED_COLUMN
from abcore.ingest.sources.workspace import arrow_numbers

CELLS = "cells"
"""This column of a projection joins a sampled row's other cells. It is empty on other rows."""
BETWEEN_CELLS = "\x1f"
_MOST_ROWS = 160_000
_MOST_CELLS = 1_400_000
_LONGEST_CELL = 120


def other_columns(layout: Layout, laid: TableLayout) -> list[str]:
    """List a table's columns but for its ids, its times, its arm and the primary outcome."""
    taken = {*laid.user, laid.alias, laid.time, laid.exposure, laid.arm, *ORIGINS, TRIMMED_COLUMN}
    if laid is layout.events:
        taken.update(layout.plan.primary.value)
    return [column for column in laid.table.columns if column not in taken]


def sampled_columns(layout: Layout, laid: TableLayout) -> list[str]:
    """The scan gives no arm to a row that a filter leaves out, so that is taken last."""
    others = other_columns(layout, laid)
    return (
        [*others, laid.arm]
        if others and laid.arm and Filters.on(laid.table, layout.plan)
        else others
    )


def sampling_rate(layout: Layout) -> int:
    """Give the power of two, of which many users one is sampled."""
    rows = sum(each.table.rows for each in layout.tables)
    cells = sum(each.table.rows * len(other_columns(layout, each)) for each in layout.tables)
    return 1 << max(rows // _MOST_ROWS, cells // _MOST_CELLS).bit_length()


def cells_sql(layout: Layout, laid: TableLayout, part: Part, key: str) -> str | None:
    """Give the SQL of `CELLS`, unless no table has other columns.

    Rows without ids are sampled by their places, which the query does not know.
    """
    if not any(other_columns(layout, each) for each in layout.tables):
        return None
    between = f"chr({ord(BETWEEN_CELLS)})"
    texts = [
        f"coalesce(replace(left({part.cell(column).text}, {_LONGEST_CELL}), {between}, ' '), '')"
        for column in sampled_columns(layout, laid)
    ]
    joined = f"concat_ws({between}, {', '.join(texts)})" if texts else "''"
    if not laid.user:
        return joined
    return f"IF({key} & {sampling_rate(layout) - 1}::UBIGINT = 0, {joined}, '')"


def is_sampled(keys: Keys, one_in: int, *, has_ids: bool) -> Bools:
    mixed = keys if has_ids else hash_of([keys])
    return np.asarray(mixed & np.uint64(one_in - 1) == 0)


@dataclass(frozen=True, kw_only=True)
class SampledBatch:
    table: int
    rows: Rows
    arms: Any
    """This Arrow array has each row's arm as it is written. `cells` is such an array too."""
    cells: Any


@dataclass(kw_only=True)
class Sampler:
    one_in: int
    has_ids: bool
    value: str
    """This column of the rows holds the primary outcome."""
    batches: list[SampledBatch] = field(default_factory=list)

    def note(self, table: int, batch: Any, rows: Rows, reason: Ints, origin: Ints | None) -> None:
        """Keep the sampled users' rows, with those that are left out.

        `origin` has each row's place in the batch, if they differ.
        """
        chosen = np.flatnonzero(is_sampled(rows["key"], self.one_in, has_ids=self.has_ids))
        wanted = rows.keys() & {"key", "alias", "time", "row_hash"}
        kept: Rows = {name: rows[name][chosen] for name in wanted}
        kept |= {"value": rows[self.value][chosen], "reason": reason[chosen]}
        kept["has_arm"] = rows["arm"][chosen] >= 0
        places = arrow_numbers(chosen if origin is None else origin[chosen])
        cells = batch[CELLS].take(places) if CELLS in batch.schema.names else None
        arms = batch["arm"].take(places)
        self.batches.append(SampledBatch(table=table, rows=kept, arms=arms, cells=cells))
