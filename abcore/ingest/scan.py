"""One pass over the files: typed rows, dealt out to shards of whole users."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from abcore.arrays import Ints
from abcore.errors import InputError, quoted
from abcore.ingest.account import Ledger, Reason
from abcore.ingest.labels import Labels, folded
from abcore.ingest.shards import Rows
from abcore.ingest.table import numbers_of
from abcore.ingest.vocabulary import TOTALS
from abcore.options import Options
from abcore.timeline import DAY, SECOND, ticks_of

NEVER = 2**62
_ENOUGH_USERS = 20
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def window_of(options: Options, is_timed: bool, is_numbered: bool) -> tuple[int, int]:
    """The ticks from which, and before which, rows count. An end that is a date or a period includes all of it."""
    ends = [-NEVER, NEVER]
    for index, (name, written) in enumerate((("--start", options.start), ("--end", options.end))):
        if written is None:
            continue
        if not is_timed:
            raise InputError(f"{name} needs a time column. Name one with --time, or leave {name} out.")
        try:
            if is_numbered:
                ends[index] = (int(float(written) // 1) + index) * SECOND
            else:
                whole_day = index and len(written) <= len("2026-03-01")
                ends[index] = ticks_of(datetime.fromisoformat(written), options.timezone) + (
                    DAY if whole_day else index
                )
        except (ValueError, OverflowError):
            wanted = "a period number" if is_numbered else "a date such as 2026-03-01"
            raise InputError(f"{name} must be {wanted}, as the time column is, not {quoted(written)}.") from None
    if ends[0] >= ends[1]:
        raise InputError("--start is after --end. Swap them.")
    return ends[0], ends[1]


@dataclass
class Scanner:
    """Turns the batches of a `Projection` into rows, and keeps what must be known of the whole file."""

    options: Options
    has_ids: bool
    end: int
    arms: Labels
    segments: Labels
    ledger: Ledger = field(default_factory=Ledger)
    some_users: dict[int, set[int]] = field(default_factory=dict)
    """For each arm, enough of its users to know that it is no typing slip."""
    is_date_only: bool = True
    weekdays: set[int] = field(default_factory=set)

    def rows(self, batch: Any, places: Ints, *, is_assignments: bool = False) -> Rows:
        rows = {name: numbers_of(batch[name]) for name in batch.schema.names if name not in ("arm", "segment", "line")}
        reason = rows.pop("reason").copy()
        is_row = (reason == 0) | (reason >= Reason.NO_USER) & (reason != Reason.FILTERED)
        for name, labels in (("arm", self.arms), ("segment", self.segments)):
            if name in batch.schema.names:
                rows[name] = self._encode(batch[name], labels, is_row)
        for labelled, why in ((TOTALS, Reason.FOOTER), (self.options.exclude_arm, Reason.EXCLUDED_ARM)):
            for label in self.arms.codes.keys() & map(folded, labelled):
                reason[rows["arm"] == self.arms.codes[label]] = why
        if self.end < NEVER:
            reason[(reason == 0) & (rows["time"] >= self.end)] = Reason.AFTER_END
        rows["place"] = places
        distinct = places if is_assignments else rows["arm"]  # A user may be assigned twice without it being news.
        rows["print"] = (rows["print"] + distinct.astype(np.uint64)) * _GOLDEN + rows["key"]
        if not self.has_ids:
            rows["key"] = places.astype(np.uint64)
        if reason.any():
            self.ledger.enter(reason, places)
            kept = np.flatnonzero(reason == 0)
            rows = {name: column.take(kept) for name, column in rows.items()}
        self._observe(rows, is_assignments)
        return rows

    def merge(self, other: "Scanner") -> None:
        """Take in what was seen of other users, elsewhere."""
        for own, theirs in ((self.arms, other.arms), (self.segments, other.segments)):
            for spellings in theirs.spellings:
                for text, rows in spellings.items():
                    own.code(text, rows)
        for label, code in other.arms.codes.items():
            self.some_users.setdefault(self.arms.codes[label], set()).update(
                list(other.some_users[code])[:_ENOUGH_USERS]
            )
        self.ledger.merge(other.ledger)
        self.is_date_only &= other.is_date_only
        self.weekdays |= other.weekdays

    @staticmethod
    def _encode(column: Any, labels: Labels, is_row: Any) -> Ints:
        if is_row.all():
            return labels.encode(column)
        codes = np.full(len(column), -1, np.int16)
        codes[is_row] = labels.encode(column.filter(is_row))
        return codes

    def _observe(self, rows: Rows, is_assignments: bool) -> None:
        for code in range(len(self.arms.codes)):
            users = self.some_users.setdefault(code, set())
            if len(users) < _ENOUGH_USERS:
                keys = rows["key"][rows["arm"] == code]
                users.update(keys[:1000].tolist())
                if len(users) < _ENOUGH_USERS:
                    users.update(np.unique(keys)[:_ENOUGH_USERS].tolist())
        if self.is_date_only and not is_assignments:
            self.is_date_only = not (rows["time"][:100] % DAY).any() and not (rows["time"] % DAY).any()
            if self.is_date_only and len(self.weekdays) < 2:
                self.weekdays.update(np.flatnonzero(np.bincount(rows["time"] // DAY % 7)).tolist())

    @property
    def has_small_arm(self) -> bool:
        return any(0 < len(users) < _ENOUGH_USERS for users in self.some_users.values())
