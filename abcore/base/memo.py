"""Work that is done again only when its inputs change."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Memo:
    """The last few results of each named piece of work, with the inputs that gave them."""

    def __init__(self) -> None:
        self._results: dict[object, list[tuple[object, Any]]] = {}

    def get(self, name: object, inputs: object, work: Callable[[], T], *, keep: int = 1) -> T:
        """Inputs are compared by equality. Older results go before the work, to free memory."""
        results = self._results.setdefault(name, [])
        for known, result in results:
            if known == inputs:
                return cast(T, result)
        del results[keep - 1 :]
        result = work()
        results.insert(0, (inputs, result))
        return result

    def peek(self, name: object, inputs: object) -> Any:
        """The result for these inputs if it is held, and otherwise None."""
        results = self._results.get(name, [])
        return next((result for known, result in results if known == inputs), None)

    def put(self, name: object, inputs: object, result: object) -> None:
        """In place of all that is held under the name."""
        self._results[name] = [(inputs, result)]

    def forget(self, name: object) -> list[Any]:
        """Returns the results that were held."""
        return [result for _, result in self._results.pop(name, [])]
