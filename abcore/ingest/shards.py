"""Data in parts that hold whole users: in memory while it is small, and in temporary files beyond that."""

import os
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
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


def _load(path: Path) -> list[Any]:
    """Only files that this process wrote, in its own private folder, are ever unpickled."""
    with path.open("rb") as stream:
        return [pickle.load(stream) for _ in iter(lambda: stream.peek(1), b"")]


def _append(path: Path, value: object) -> None:
    with path.open("ab") as stream:
        pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)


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
                _append(path, shard)
                made.loaders[index] = lambda: _load(path)[0]
            else:
                made.loaders[index] = lambda: shard
            return result

        return made, _in_threads(work, len(self))


def _gone() -> Any:
    raise RuntimeError("This shard has been consumed, or is not made yet.")


def joined(pieces: list[Rows]) -> Rows:
    return pieces[0] if len(pieces) == 1 else {name: np.concatenate([p[name] for p in pieces]) for name in pieces[0]}


class Partitioner:
    """Deals rows out to shards by a hash, keeping their order within each."""

    def __init__(self, expected_rows: int) -> None:
        count = min(1 << (max(expected_rows - 1, 0) // ROWS_IN_A_SHARD).bit_length(), _MOST_SHARDS)
        self._spill = Scratch() if expected_rows > ROWS_IN_MEMORY else None
        self._pieces: list[list[Rows]] = [[] for _ in range(count)]
        self._paths = [self._spill.path() for _ in range(count)] if self._spill else []

    def add(self, rows: Rows, hashes: NDArray[np.uint64]) -> None:
        count = len(self._pieces)
        shard = (hashes >> np.uint64(56)).astype(np.uint8) & np.uint8(count - 1)
        order = np.argsort(shard, kind="stable")
        ordered = {name: column.take(order) for name, column in rows.items()}
        edges = np.searchsorted(shard.take(order), np.arange(count + 1))
        for index, (start, end) in enumerate(pairwise(edges)):
            piece = {name: column[start:end] for name, column in ordered.items()}
            if self._paths:
                _append(self._paths[index], piece)
            else:
                self._pieces[index].append(piece)

    def shards(self) -> LocalShards[Rows]:
        pieces, self._pieces = self._pieces, []
        if self._paths:
            return LocalShards([partial(lambda path: joined(_load(path)), path) for path in self._paths], self._spill)
        return LocalShards([partial(joined, each) for each in pieces], None)
