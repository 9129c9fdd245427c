"""The scan on this machine: one pass over the parts, which deals their rows out to shards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from abcore.core.arrays import Ints
from abcore.core.shards import LocalShards, Rows, Shards, one_ahead
from abcore.core.work import Progress
from abcore.ingest.rows.account import parts_of, places_of
from abcore.ingest.rows.dealing import Dealer
from abcore.ingest.rows.extraction import Extraction
from abcore.ingest.rows.projection import Projection
from abcore.ingest.rows.scan import Scanner
from abcore.ingest.sources.part import IrregularError, Part
from abcore.ingest.sources.workspace import path_literal

# Small files under one query, since starting a query costs as much as parsing 50,000 rows.

_FILES = "\0files\0"
"""Stands for a file's path. No other SQL holds this."""


def placed_batches(
    projections: Sequence[Projection], numbers: Mapping[Part, int]
) -> Iterator[tuple[Projection, Any, Ints]]:
    """Every row, in order, with its place. Each batch comes with a projection of its table."""
    for shared, alike in groupby(projections, _query_of_any_file):
        for stack in _stacks(list(alike)):
            batch = _together(stack, *shared[1:]) if shared and len(stack) > 1 else None
            if batch is not None:
                yield stack[0], batch, np.concatenate([_places(each, numbers) for each in stack])
                continue
            for each in stack:
                for batch, lines in each.batches():
                    yield each, batch, places_of(numbers[each.part], lines, each.number)


def _query_of_any_file(projection: Projection) -> tuple[int, str, str] | None:
    """With its table's number, for a file that is read in place."""
    part = projection.part
    if not (part.path and part.cleaned) or projection.is_kept:
        return None
    relation = projection.relation.replace(path_literal(part.path), _FILES)
    return projection.number, projection.select, relation


def _stacks(projections: Sequence[Projection]) -> Iterator[list[Projection]]:
    """Each fits in one batch, unless it is one file."""
    stack: list[Projection] = []
    rows = 0
    for each in projections:
        if stack and rows + each.part.rows > each.part.batch_rows:
            yield stack
            stack, rows = [], 0
        stack.append(each)
        rows += each.part.rows
    yield stack


def _together(stack: Sequence[Projection], select: str, relation: str) -> Any:
    """Their rows as one batch; None if a file is irregular, and must be found by reading each.

    No file has more rows than lines, so the right total means that each has its own count.
    """
    parts = [each.part for each in stack]
    paths = ", ".join(path_literal(part.path) for part in parts if part.path)
    whole = replace(parts[0], rows=sum(part.rows for part in parts))
    try:
        found = [
            batch for batch, _ in whole.batches(select, relation.replace(_FILES, f"[{paths}]"))
        ]
    except IrregularError:
        return None
    return pa.concat_batches(found) if found else None


def _places(projection: Projection, numbers: Mapping[Part, int]) -> Ints:
    part = projection.part
    lines = np.arange(part.rows) + (part.first_line or 0)
    return places_of(numbers[part], lines, projection.number)


def scan(extraction: Extraction, progress: Progress) -> tuple[Shards[Rows], Scanner]:
    scanner = extraction.scanner()
    total = sum(table.rows for table in extraction.tables)
    dealer = Dealer(extraction.most_rows, len(extraction.scan_columns))
    numbers = {part: number for number, part in enumerate(parts_of(extraction.tables))}

    def scanned() -> Iterator[Rows]:
        done = 0
        for projection, batch, places in placed_batches(extraction.projections, numbers):
            table, holds_outcomes = projection.number, projection.layout.holds_outcomes
            yield scanner.rows(batch, places, table=table, holds_outcomes=holds_outcomes)
            done += len(places)
            progress(min(done / max(total, 1), 1), f"Reading rows: {done:,}")

    by = "key" if scanner.has_ids else "row_hash"
    for _ in one_ahead(lambda rows: dealer.add(rows, rows[by]), scanned()):
        pass  # Each batch is dealt out while the next is read.
    return dealer.shards(), scanner


def regrouped(
    shards: Shards[Rows], prepare: Callable[[Rows], Rows], by: str, rows: int
) -> Shards[Rows]:
    """Deal the rows out again, by a column that `prepare` gives them."""
    assert isinstance(shards, LocalShards)
    dealer = Dealer(rows)

    def taken() -> Iterator[Callable[[], Rows]]:
        while shards.loaders:  # One at a time, so that each is freed as it is dealt out again.
            yield shards.loaders.pop(0)

    for prepared in one_ahead(lambda load: prepare(load()), taken()):
        dealer.add(prepared, prepared[by].view(np.uint64) << np.uint64(8))
    return dealer.shards()
