"""The scan on this machine: one pass over the parts, which deals their rows out to shards."""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from abcore.core.arrays import Ints
from abcore.core.files import Scratch
from abcore.core.shards import LocalShards, Rows, Shards, one_ahead
from abcore.core.work import Progress
from abcore.ingest.rows.account import parts_of, places_of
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


# The scan on this machine: one pass over the parts, dealing rows out to shards.

ROWS_IN_A_SHARD = 300_000
"""Few enough that a shard's users stay in the processor's cache."""
ROWS_IN_MEMORY = 12_000_000
"""So many rows with one number each stay in memory.

Each further number adds about a quarter to a row.
"""
_MOST_SHARDS = 256
_LARGE_BLOCK_BYTES = 31 * 2**20


def scan(extraction: Extraction, progress: Progress) -> tuple[Shards[Rows], Scanner]:
    scanner = extraction.scanner()
    total = sum(table.rows for table in extraction.tables)
    dealer = _Dealer(extraction.most_rows, len(extraction.scan_columns))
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
    dealer = _Dealer(rows)

    def taken() -> Iterator[Callable[[], Rows]]:
        while shards.loaders:  # One at a time, so that each is freed as it is dealt out again.
            yield shards.loaders.pop(0)

    for prepared in one_ahead(lambda load: prepare(load()), taken()):
        dealer.add(prepared, prepared[by].view(np.uint64) << np.uint64(8))
    return dealer.shards()


class _Dealer:
    """Deals rows out to shards by a hash, keeping their order within each."""

    def __init__(self, most_rows: int, numbers: int = 1) -> None:
        # Freeing one large block teaches glibc to keep freed memory. Otherwise it returns every
        # batch's arrays to the system, and faulting them back in takes longer than the arithmetic.
        np.empty(_LARGE_BLOCK_BYTES, np.uint8)
        full_shards = max(most_rows - 1, 0) // ROWS_IN_A_SHARD
        self._count = min(2 ** full_shards.bit_length(), _MOST_SHARDS)
        is_large = most_rows * (3 + numbers) / 4 > ROWS_IN_MEMORY
        self._kept = _SpillFile() if is_large else _InMemory(most_rows)

    def add(self, rows: Rows, hashes: NDArray[np.uint64]) -> None:
        shard = (hashes >> np.uint64(56)).astype(np.uint8) & np.uint8(self._count - 1)
        order = np.argsort(shard, kind="stable")
        edges = np.searchsorted(shard.take(order), np.arange(self._count + 1))
        self._kept.write(rows, order, edges)

    def shards(self) -> LocalShards[Rows]:
        """The rows go, from memory or from the disk, once the shards have been consumed."""
        readers = [partial(self._kept.read, index) for index in range(self._count)]
        spill = Scratch() if isinstance(self._kept, _SpillFile) else None
        return LocalShards([*readers], spill)


class _InMemory:
    """Batches of rows end to end, each sorted by shard. A column is one array, since the system
    gives out a large block five times faster than many small ones."""

    def __init__(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self._columns: Rows = {}
        self._written = 0
        self._edges: list[list[int]] = []

    def write(self, rows: Rows, order: Ints, edges: Ints) -> None:
        own = slice(self._written, self._written + len(order))
        for name, column in rows.items():
            if name not in self._columns:
                self._columns[name] = np.empty(self._most_rows, column.dtype)
            column.take(order, out=self._columns[name][own], mode="clip")  # The mode spares a copy.
        self._edges.append((edges + own.start).tolist())
        self._written = own.stop

    def read(self, shard: int) -> Rows:
        spans = [slice(edges[shard], edges[shard + 1]) for edges in self._edges]
        return {
            name: np.concatenate([column[span] for span in spans])
            for name, column in self._columns.items()
        }


class _SpillFile:
    """Batches of rows in one file, each sorted by shard. A shard is one read from each batch."""

    def __init__(self) -> None:
        self._scratch = Scratch()
        self._path = self._scratch.path()
        self._record = np.dtype([])
        self._written = 0
        self._edges: list[Ints] = []

    def write(self, rows: Rows, order: Ints, edges: Ints) -> None:
        self._record = np.dtype([(name, column.dtype) for name, column in rows.items()])
        records = np.empty(edges[-1], self._record)
        for name, column in rows.items():
            records[name] = column.take(order)
        self._edges.append(edges + self._written)
        self._written += len(records)
        with self._path.open("ab") as stream:
            stream.write(records.view(np.uint8).data)

    def read(self, shard: int) -> Rows:
        spans = [(int(edges[shard]), int(edges[shard + 1] - edges[shard])) for edges in self._edges]
        records = np.empty(sum(count for _, count in spans), self._record)
        filled = 0
        with self._path.open("rb", buffering=0) as stream:
            for start, count in spans:
                target = records[filled : filled + count].view(np.uint8)
                stream.seek(start * self._record.itemsize)
                if stream.readinto(target.data) != len(target):
                    raise OSError(errno.EIO, "a temporary file was cut short")
                filled += count
        return {name: records[name].copy() for name in self._record.names or ()}
