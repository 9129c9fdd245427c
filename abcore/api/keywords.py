"""The forms that the public functions' keywords may take."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, TypeAlias

Names: TypeAlias = str | Sequence[str]
Pairs: TypeAlias = str | Mapping[str, Any] | Sequence[Any]
"""Such as "action=click", {"action": "click"}, or a list of either."""
Moment: TypeAlias = str | date | int


def keywords(arguments: Mapping[str, Any], *, but: Sequence[str] = ()) -> dict[str, Any]:
    """A function's arguments as settings. Those under `unknown` are left for the plan to refuse."""
    own = {name: value for name, value in arguments.items() if name not in (*but, "unknown")}
    return own | dict(arguments["unknown"])
