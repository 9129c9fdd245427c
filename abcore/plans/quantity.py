"""What a metric asks of the data."""

from dataclasses import dataclass
from enum import Enum

from abcore.plans.funnels import Steps
from abcore.plans.values import Match


class Timing(Enum):
    OUTCOME = "a number for each row from entry on"
    AT_ENTRY = "a number or a label for each user: the latest one known at entry"
    BEFORE_ENTRY = "a number for each user: the sum over the rows before entry"


@dataclass(frozen=True)
class Quantity:
    """A number to take from rows. Metrics declare these, and events are keyed by them, so two
    metrics that want the same number share it."""

    columns: tuple[str, ...] = ()
    """These columns hold the number.

    With none, each row counts 1. Several are a wide panel, one column a period. A name that is no
    column but reads COL=LABEL counts the matching rows.
    """
    rows: Match | None = None
    """Only these rows have a number."""
    timing: Timing = Timing.OUTCOME
    table: str | None = None
    """This names the table, if the plan has several.

    What is known at entry may be in any of them.
    """
    steps: Steps | None = None
    """If a funnel's steps stand in place of columns, a row's number is that of its step, from 1."""
    is_grouping: bool = False
    """It only sorts users into segments, so no cell of it can cost a row its place."""
