"""A funnel as a plan states it."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from abcore.plans import values as v
from abcore.plans.limits import MAX_STEPS

_WANTED = f"a column and 2 to {MAX_STEPS} different steps, such as event=cart,address,pay"


@dataclass(frozen=True)
class Steps:
    """The labels of one column that a user must pass, in order."""

    column: str
    labels: tuple[str, ...]

    def __str__(self) -> str:
        """A label that holds a comma is quoted, as in a CSV file."""
        line = io.StringIO()
        csv.writer(line, lineterminator="").writerow(self.labels)
        return f"{self.column}={line.getvalue()}"


def as_typed(given: Any) -> Steps:
    """Read any number of steps from COL=A,B,C, or from a mapping of one column to its steps."""
    if isinstance(given, Mapping) and len(given) == 1:
        ((column, labels),) = given.items()
    else:
        column, _, labels = v.text(given).partition("=")
    if isinstance(labels, str):
        labels = next(csv.reader([labels], skipinitialspace=True), [])
    return Steps(v.text(column), v.texts(labels))


def funnel(given: Any) -> Steps:
    try:
        found = as_typed(given)
    except (ValueError, csv.Error):
        raise ValueError(_WANTED) from None
    different = {label.casefold() for label in found.labels}
    if not 2 <= len(different) == len(found.labels) <= MAX_STEPS:
        raise ValueError(_WANTED)
    return found
