"""Long work: how it reports its progress, and how its results are remembered."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

Progress = Callable[[float, str], None]
"""Told the share of a long job that is done, and what is being done."""


def no_progress(share: float, doing: str) -> None:
    """The progress callback of callers who do not watch."""


T = TypeVar("T")


class Memo:
    """The last few results of each named piece of work, with the inputs that give them."""

    def __init__(self) -> None:
        self._results: dict[object, list[tuple[list[object], Any]]] = {}

    def get(
        self,
        name: object,
        inputs: object,
        work: Callable[[], T],
        *,
        keep: int = 1,
        also: Callable[[T], list[object]] = lambda result: [],
    ) -> T:
        """Do the work unless its result is held. Inputs are compared by equality.

        `also` lists other inputs that would give a result. Older results are dropped before the
        work begins, to free their memory.
        """
        results = self._results.setdefault(name, [])
        for known, result in results:
            if inputs in known:
                return cast(T, result)
        del results[keep - 1 :]
        result = work()
        results.insert(0, ([inputs, *also(result)], result))
        return result

    def peek(self, name: object, inputs: object) -> Any:
        """Give the result for these inputs if it is held, and otherwise None."""
        results = self._results.get(name, [])
        return next((result for known, result in results if inputs in known), None)

    def put(self, name: object, inputs: object, result: object) -> None:
        """Hold this result in place of all that is held under the name."""
        self._results[name] = [([inputs], result)]

    def forget(self, name: object) -> list[Any]:
        """Drop the results under the name, and return them."""
        return [result for _, result in self._results.pop(name, [])]


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    results: list[Any] = field(default_factory=list)
    """This has the result, once there is one."""


class SharedMemo:
    """Results that several threads may want at once. The first works, and the others wait for it.

    It keeps the `most` that were asked for last. Work that fails is done again by the next to ask.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._slots: dict[Hashable, _Slot] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        with self._lock:
            slot = self._slots[key] = self._slots.pop(key, _Slot())
            if len(self._slots) > self._most:
                del self._slots[next(iter(self._slots))]
        with slot.lock:
            if not slot.results:
                slot.results.append(work())
            return cast(T, slot.results[0])
