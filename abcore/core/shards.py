"""Data in shards that hold whole users, and work on them in several threads."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from abcore.core.files import Scratch

T = TypeVar("T")
U = TypeVar("U")


def one_ahead(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Map a function over items, making the next result in a thread while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        waiting: deque[Future[U]] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def in_threads(function: Callable[[int], U], count: int) -> Iterator[U]:
    """The results for 0, 1, ... in order, made on several cores."""
    if count == 1:
        yield function(0)
        return
    workers = min(os.cpu_count() or 1, 4)
    # The calls fill the cores already, and matrix products with threads of their own slow them.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
        yield from pool.map(function, range(count))


T_co = TypeVar("T_co", covariant=True)

V = TypeVar("V")
Rows = dict[str, NDArray[Any]]
"""A projection's columns and `place`, with labels as codes."""


class Shards(Protocol[T_co]):
    def __len__(self) -> int: ...

    def map(self, function: Callable[[T_co], U]) -> Iterator[U]:
        """A small result from each shard, in a fixed order."""

    def consume(self, function: Callable[[T_co], tuple[U, V]]) -> "tuple[Shards[U], Iterator[V]]":
        """Turn each shard into another and a small result. The new shards exist once all the
        results have been taken, and the old ones may be gone."""

    def derive(self, function: Callable[[T_co], U]) -> "Shards[U]":
        """Other shards, beside these. They need no release of their own."""

    def release(self) -> None:
        """Free what is held outside this process."""


@dataclass
class LocalShards(Shards[T]):
    """Shards that are held in memory, or in the temporary files of `spill`."""

    loaders: list[Callable[[], T]]
    spill: Scratch | None = None

    def __len__(self) -> int:
        return len(self.loaders)

    def map(self, function: Callable[[T], U]) -> Iterator[U]:
        return in_threads(lambda index: function(self.loaders[index]()), len(self))

    def consume(self, function: Callable[[T], tuple[U, V]]) -> "tuple[Shards[U], Iterator[V]]":
        made: LocalShards[U] = LocalShards([_gone] * len(self), self.spill)

        def work(index: int) -> V:
            shard, result = function(self.loaders[index]())
            self.loaders[index] = _gone
            made.loaders[index] = made._kept(shard)
            return result

        return made, in_threads(work, len(self))

    def derive(self, function: Callable[[T], U]) -> "Shards[U]":
        made: LocalShards[U] = LocalShards([], self.spill and Scratch())
        made.loaders += self.map(lambda shard: made._kept(function(shard)))
        return made

    def release(self) -> None:
        """Memory and temporary files go with the object."""

    def _kept(self, shard: T) -> Callable[[], T]:
        if not self.spill:
            return lambda: shard
        path = self.spill.path()
        with path.open("wb") as stream:
            pickle.dump(shard, stream, pickle.HIGHEST_PROTOCOL)
        return partial(_unpickled, path)


def _unpickled(path: Path) -> Any:
    with path.open("rb") as stream:
        return pickle.load(stream)  # Our own file, in a private folder.


def _gone() -> Any:
    raise RuntimeError("This shard has been consumed, or is not made yet.")
