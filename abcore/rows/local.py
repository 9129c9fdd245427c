"""The scan on this machine: one pass over the parts, dealing rows out to shards."""

import errno
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from abcore.base.ahead import one_ahead
from abcore.base.arrays import Ints
from abcore.base.progress import Progress
from abcore.base.scratch import Scratch
from abcore.rows.account import parts_of
from abcore.rows.extraction import Extraction
from abcore.rows.scan import Scanner
from abcore.rows.shards import LocalShards, Rows, Shards
from abcore.rows.stacks import placed_batches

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
    dealer = _Dealer(total, len(extraction.measures))
    numbers = {part: number for number, part in enumerate(parts_of(extraction.tables))}

    def scanned() -> Iterator[Rows]:
        done = 0
        for projection, batch, places in placed_batches(extraction.projections, numbers):
            table, holds_outcomes = projection.number, projection.layout.holds_outcomes
            yield scanner.rows(batch, places, table=table, holds_outcomes=holds_outcomes)
            done += len(places)
            progress(min(done / max(total, 1), 1), f"Reading rows: {done:,}")

    by = "key" if scanner.has_ids else "print"
    for _ in one_ahead(lambda rows: dealer.add(rows, rows[by]), scanned()):
        pass  # Each batch is dealt out while the next is read.
    return dealer.shards(), scanner


def regrouped(shards: Shards[Rows], prepare: Callable[[Rows], Rows], rows: int) -> Shards[Rows]:
    """Shards that hold whole clusters. `prepare` gives every row its user's cluster."""
    assert isinstance(shards, LocalShards)
    dealer = _Dealer(rows)
    while shards.loaders:  # One at a time, so that each is freed as it is dealt out again.
        prepared = prepare(shards.loaders.pop(0)())
        dealer.add(prepared, prepared["cluster"].view(np.uint64) << np.uint64(8))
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
