"""Two steps of a loop at once, on two cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def one_ahead(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """As `map`, with the next result made in a thread while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        waiting: Future[U] | None = None
        for item in items:
            waiting, due = pool.submit(function, item), waiting
            if due:
                yield due.result()
        if waiting:
            yield waiting.result()
