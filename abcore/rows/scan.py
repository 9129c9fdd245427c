"""A projection's batches to rows, keeping what must be known of the whole log."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from abcore.base.arrays import Ints
from abcore.base.clock import clock_of
from abcore.base.timeline import FROM_THE_START, NEVER
from abcore.parsing.labels import fold_label, is_total
from abcore.rows.account import Ledger
from abcore.rows.codes import BLANK, LabelCodes
from abcore.rows.rounded import RoundedIds
from abcore.rows.shards import Rows
from abcore.rows.span import Span
from abcore.rows.times_seen import TimesSeen
from abcore.sources.reasons import Reason
from abcore.sources.workspace import numbers_of

ENOUGH_USERS = 20
"""An arm with this many is no typing slip."""
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Scanner:
    def __init__(
        self,
        arms: LabelCodes,
        labels: dict[str, LabelCodes],
        *,
        excluded_arms: Sequence[str],
        has_times: bool,
        has_ids: bool,
        timezone: str,
        end: int,
        without_strays: Span | None,
    ) -> None:
        """`labels` are by their columns in a projection."""
        self._has_times = has_times
        self._without_strays = without_strays
        self._excluded_arms = excluded_arms
        self._timezone = timezone
        self._end = end
        self.has_ids = has_ids
        self.arms = arms
        self.labels = labels
        self.ledger = Ledger()
        self.rounded = RoundedIds()
        self.some_users: dict[int, set[int]] = {}
        """Each arm's label has all of its users here, or at least `ENOUGH_USERS` of them."""
        self.times = TimesSeen()

    def rows(self, batch: Any, places: Ints, *, table: int, holds_outcomes: bool) -> Rows:
        """The rows that are kept, with labels as codes and times as instants.

        The others go in the ledger.
        """
        labelled = {"arm": self.arms, **self.labels}
        numeric = [name for name in batch.schema.names if name not in (*labelled, "line")]
        rows = {name: numbers_of(batch[name]) for name in numeric}
        reason = rows.pop("reason").copy()
        is_rounded = rows.pop("rounded")
        has_labels = (reason == 0) | ((reason >= Reason.NO_USER) & (reason <= Reason.BAD_VALUE))
        for name, codes in labelled.items():
            rows[name] = codes.encode(batch[name], has_labels)
        self._add_reasons(reason, rows)
        if is_rounded.any():
            one_row_each = not (holds_outcomes and self._has_times)
            self.rounded.note(rows, (is_rounded != 0) & (reason == 0), one_row_each=one_row_each)
        rows["place"] = places
        # A user may be assigned twice without that being a duplicate.
        distinct = rows["arm"] + 1000 * np.int64(table) if holds_outcomes else places
        rows["print"] = (rows["print"] + distinct.astype(np.uint64)) * _GOLDEN + rows["key"]
        if not self.has_ids:
            rows["key"] = places.astype(np.uint64)
        if reason.any():
            self.ledger.enter(reason, places)
            kept = np.flatnonzero(reason == 0)
            rows = {name: column.take(kept) for name, column in rows.items()}
        self._note_users(rows)
        if holds_outcomes:
            self.times.note(table, rows["time"])
        if (utc := rows.pop("utc", None)) is not None:
            clock, ticks = clock_of(self._timezone), rows["time"]
            rows["time"] = np.where(clock.ticks(utc) == ticks, utc, clock.instants(ticks))
        return rows

    def merge(self, other: "Scanner") -> None:
        """Take in what was seen of other users, elsewhere."""
        self.arms.merge(other.arms)
        for name, codes in self.labels.items():
            codes.merge(other.labels[name])
        for label, code in other.arms.codes.items():
            users = self.some_users.setdefault(self.arms.codes[label], set())
            users.update(list(other.some_users[code])[:ENOUGH_USERS])
        self.ledger.merge(other.ledger)
        self.rounded.merge(other.rounded)
        self.times.merge(other.times)

    @property
    def has_small_arm(self) -> bool:
        return any(0 < len(users) < ENOUGH_USERS for users in self.some_users.values())

    def _add_reasons(self, reason: Ints, rows: Rows) -> None:
        """Add the reasons for leaving a row out that depend on its arm's label or on its time."""
        for label, code in self.arms.codes.items():
            if is_total(label):  # With a real user and time, it is an arm of that name.
                is_no_event = (reason == Reason.NO_USER) | (reason == Reason.BAD_TIME)
                reason[(rows["arm"] == code) & is_no_event] = Reason.FOOTER
        for label in self.arms.codes.keys() & map(fold_label, self._excluded_arms):
            reason[rows["arm"] == self.arms.codes[label]] = Reason.EXCLUDED_ARM
        if self._end < NEVER:
            reason[(reason == 0) & (rows["time"] >= self._end)] = Reason.AFTER_END
        if kept := self._without_strays:
            time = rows["time"]  # An early row without an arm is before entry, and may be wanted.
            is_early = (time < kept.start) & (time != FROM_THE_START) & (rows["arm"] != BLANK)
            reason[(reason == 0) & (is_early | (time >= kept.end))] = Reason.STRAY_TIME

    def _note_users(self, rows: Rows) -> None:
        for code in range(len(self.arms.codes)):
            users = self.some_users.setdefault(code, set())
            if len(users) >= ENOUGH_USERS:
                continue
            keys = rows["key"][rows["arm"] == code]
            users.update(keys[:1000].tolist())
            if len(users) < ENOUGH_USERS:
                users.update(np.unique(keys)[:ENOUGH_USERS].tolist())
