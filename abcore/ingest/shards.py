"""Data in parts that hold whole users: in memory while it is small, and in temporary files beyond that."""

import errno
import os
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from abcore.ingest.files import Scratch

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
Rows = dict[str, NDArray[Any]]

ROWS_IN_A_SHARD = 300_000
"""Few enough that a shard's users stay in the processor's cache."""
ROWS_IN_MEMORY = 12_000_000
_MOST_SHARDS = 256
_LARGE_BLOCK_BYTES = 31 * 2**20


def _in_threads(function: Callable[[int], U], count: int) -> Iterator[U]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        yield from pool.map(function, range(count))


@dataclass
class LocalShards(Generic[T]):
    loaders: list[Callable[[], T]]
    spill: Scratch | None

    def __len__(self) -> int:
        return len(self.loaders)

    def map(self, function: Callable[[T], U]) -> Iterator[U]:
        return _in_threads(lambda index: function(self.loaders[index]()), len(self))

    def consume(self, function: Callable[[T], tuple[U, V]]) -> tuple["LocalShards[U]", Iterator[V]]:
        """Turn each shard into another and a small result, freeing it. The new shards exist once the results do."""
        made: LocalShards[U] = LocalShards([_gone] * len(self), self.spill)

        def work(index: int) -> V:
            shard, result = function(self.loaders[index]())
            self.loaders[index] = _gone
            if self.spill:
                path = self.spill.path()
                path.write_bytes(pickle.dumps(shard, pickle.HIGHEST_PROTOCOL))
                made.loaders[index] = lambda: pickle.loads(path.read_bytes())  # Our own file, in a private folder.
            else:
                made.loaders[index] = lambda: shard
            return result

        return made, _in_threads(work, len(self))


def _gone() -> Any:
    raise RuntimeError("This shard has been consumed, or is not made yet.")


def joined(pieces: list[Rows]) -> Rows:
    return pieces[0] if len(pieces) == 1 else {name: np.concatenate([p[name] for p in pieces]) for name in pieces[0]}


class _SpillFile:
    """Batches of rows in one file, each sorted by shard. A shard is then one read from each batch."""

    def __init__(self) -> None:
        self.scratch = Scratch()
        self._path, self._record = self.scratch.path(), np.dtype([])
        self._edges: list[NDArray[np.intp]] = []

    def write(self, rows: Rows, edges: NDArray[np.intp]) -> None:
        self._record = np.dtype([(name, column.dtype) for name, column in rows.items()])
        records = np.empty(edges[-1], self._record)
        for name, column in rows.items():
            records[name] = column
        self._edges.append(edges + (self._edges[-1][-1] if self._edges else 0))
        with self._path.open("ab") as stream:
            stream.write(records.view(np.uint8).data)

    def read(self, shard: int) -> Rows:
        spans = [(int(edges[shard]), int(edges[shard + 1] - edges[shard])) for edges in self._edges]
        records, filled = np.empty(sum(count for _, count in spans), self._record), 0
        with self._path.open("rb", buffering=0) as stream:
            for start, count in spans:
                stream.seek(start * self._record.itemsize)
                if (
                    stream.readinto(records[filled : filled + count].view(np.uint8).data)
                    != count * self._record.itemsize
                ):
                    raise OSError(errno.EIO, "a temporary file was cut short")
                filled += count
        return {name: records[name].copy() for name in self._record.names or ()}


class Partitioner:
    """Deals rows out to shards by a hash, keeping their order within each."""

    def __init__(self, expected_rows: int) -> None:
        # Freeing one large block teaches glibc to keep freed memory. Otherwise it returns every batch's arrays to the
        # system, and spends longer faulting them back in than the arithmetic takes.
        np.empty(_LARGE_BLOCK_BYTES, np.uint8)
        self._count = min(1 << (max(expected_rows - 1, 0) // ROWS_IN_A_SHARD).bit_length(), _MOST_SHARDS)
        self._spill = _SpillFile() if expected_rows > ROWS_IN_MEMORY else None
        self._pieces: list[list[Rows]] = [[] for _ in range(self._count)]

    def add(self, rows: Rows, hashes: NDArray[np.uint64]) -> None:
        shard = (hashes >> np.uint64(56)).astype(np.uint8) & np.uint8(self._count - 1)
        order = np.argsort(shard, kind="stable")
        ordered = {name: column.take(order) for name, column in rows.items()}
        edges = np.searchsorted(shard.take(order), np.arange(self._count + 1))
        if self._spill:
            self._spill.write(ordered, edges)
            return
        for pieces, (start, end) in zip(self._pieces, pairwise(edges), strict=True):
            pieces.append({name: column[start:end] for name, column in ordered.items()})

    def shards(self) -> LocalShards[Rows]:
        if self._spill:  # Its own folder goes, with the file, once the shards have been consumed.
            return LocalShards([partial(self._spill.read, index) for index in range(self._count)], Scratch())
        pieces, self._pieces = self._pieces, []
        return LocalShards([partial(joined, each) for each in pieces], None)
