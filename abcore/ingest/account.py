"""The account of every row: used, or left out for a named reason."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from abcore.arrays import Ints
from abcore.ingest import limits

LINE_BITS = 40
"""A row's place is its file's number, shifted by this, plus its line. It is negative for a row without a line."""
_EXAMPLES = 8


class Reason(IntEnum):
    USED = 0
    TITLE = 1
    BLANK = 2
    REPEATED_HEADER = 3
    FOOTER = 4
    WRONG_FIELDS = 5
    BAD_QUOTE = 6
    BAD_JSON = 7
    NO_USER = 8
    BAD_TIME = 9
    BAD_VALUE = 10
    FILTERED = 11
    EXCLUDED_ARM = 12
    BEFORE_START = 13
    AFTER_END = 14
    DUPLICATE = 15
    TINY_ARM = 16
    MULTIPLE_ARMS = 17
    NO_ARM = 18
    BEFORE_EXPOSURE = 19
    BLANK_CELL = 20
    SUPERSEDED = 21


REASONS = {
    Reason.TITLE: "above the header row",
    Reason.BLANK: "blank",
    Reason.REPEATED_HEADER: "a repeat of the header row",
    Reason.FOOTER: "a total or a footer",
    Reason.WRONG_FIELDS: "more or fewer fields than the header",
    Reason.BAD_QUOTE: "an unbalanced quote mark",
    Reason.BAD_JSON: "not a JSON object",
    Reason.NO_USER: "no user id",
    Reason.BAD_TIME: "a missing or unreadable time",
    Reason.BAD_VALUE: "a value that is not a number",
    Reason.FILTERED: "outside the filters",
    Reason.EXCLUDED_ARM: "in an arm that was left out",
    Reason.BEFORE_START: "before the start",
    Reason.AFTER_END: "after the end",
    Reason.DUPLICATE: "a duplicate of an earlier row",
    Reason.TINY_ARM: "in an arm too small to be real",
    Reason.MULTIPLE_ARMS: "user seen in more than one arm",
    Reason.NO_ARM: "user never assigned to an arm",
    Reason.BEFORE_EXPOSURE: "before the user's exposure",
    Reason.BLANK_CELL: "a summary with a blank cell",
    Reason.SUPERSEDED: "followed by a later summary in the same period",
}
NOT_DATA = (Reason.TITLE, Reason.BLANK, Reason.REPEATED_HEADER, Reason.FOOTER)
UNREADABLE = (Reason.WRONG_FIELDS, Reason.BAD_QUOTE, Reason.BAD_JSON, Reason.NO_USER, Reason.BAD_TIME, Reason.BAD_VALUE)


@dataclass(frozen=True)
class LeftOut:
    code: str
    reason: str
    rows: int
    first_lines: tuple[tuple[str, int], ...]
    """(file, line) of the first few."""


@dataclass(frozen=True)
class Account:
    files: tuple[str, ...]
    used: int
    left_out: tuple[LeftOut, ...] = ()

    @property
    def rows(self) -> int:
        return self.used + sum(each.rows for each in self.left_out)


@dataclass
class Ledger:
    """The account while it is being drawn up. It counts every row, and remembers where the left-out ones are."""

    counts: dict[Reason, int] = field(default_factory=dict)
    places: dict[Reason, Ints] = field(default_factory=dict)

    def enter(self, reasons: Ints, places: Ints) -> None:
        """Record rows that are left out, and pass over the rest."""
        rows = np.flatnonzero(reasons)
        reasons, places = reasons[rows], places[rows]
        for code in np.flatnonzero(np.bincount(reasons)):
            chosen = places[reasons == code]
            self._add(Reason(int(code)), len(chosen), chosen)

    def merge(self, other: "Ledger") -> None:
        for reason, count in other.counts.items():
            self._add(reason, count, other.places[reason])

    def _add(self, reason: Reason, count: int, places: Ints) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + count
        both = np.concatenate([self.places.get(reason, places[:0]), places[places >= 0]])
        self.places[reason] = np.sort(both, kind="stable")[: limits.MAX_LISTED_ROWS]

    def total(self, reasons: tuple[Reason, ...]) -> int:
        return sum(self.counts.get(reason, 0) for reason in reasons)

    def account(self, files: tuple[str, ...], used: int) -> Account:
        def lines(reason: Reason) -> tuple[tuple[str, int], ...]:
            split = (divmod(int(place), 1 << LINE_BITS) for place in self.places[reason][:_EXAMPLES])
            return tuple((files[number], line) for number, line in split)

        left = (LeftOut(r.name.lower(), REASONS[r], count, lines(r)) for r, count in sorted(self.counts.items()))
        return Account(files, used, tuple(left))
