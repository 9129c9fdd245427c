"""Steps of a loop side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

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
