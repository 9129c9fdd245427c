"""The scan, which turns batches into rows and notes what it sees of the whole log."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from abcore.config.parts import DataPlan
from abcore.core.arrays import Bools, Ints, Keys
from abcore.core.messages import refusal
from abcore.core.shards import Rows
from abcore.core.timeline import DAY, FROM_THE_START, NEVER, clock_of, named_span
from abcore.ingest import cells
from abcore.ingest.cells import fold_label, is_total
from abcore.ingest.columns.spelling import TimeSpelling
from abcore.ingest.rows.account import Ledger
from abcore.ingest.rows.sampling import CELLS, Sampler
from abcore.ingest.rows.tally import GOLDEN
from abcore.ingest.sources.workspace import Reason, numbers_of

# The span of time in which rows count.


class Span(NamedTuple):
    """The ticks from which, and before which, rows count."""

    start: int
    end: int


def span_of(data: DataPlan, time: TimeSpelling | None) -> Span:
    """An end that is a date or a period includes all of it."""
    start, end = -NEVER, NEVER
    if data.start is not None:
        start = _named_span("start", data.start, time, data.timezone).start
    if data.end is not None:
        end = _named_span("end", data.end, time, data.timezone).end
    if start >= end:
        raise refusal("start_after_end")
    return Span(start, end)


def _named_span(option: str, written: str, time: TimeSpelling | None, timezone: str) -> Span:
    """The period, day or instant that an option names."""
    if not time:
        raise refusal("needs_time", option=option)
    try:
        return Span(*named_span(written, timezone, is_numbered=time.is_numbered))
    except ValueError:
        key = "bad_moment.period" if time.is_numbered else "bad_moment.date"
        raise refusal(key, option=option, given=written) from None


# Labels of arms, segments and covariates, numbered as they are met.

BLANK = -1
_MOST_LABELS = 200
NO_ALIAS, ONLY_ALIAS = 0, 1
"""In place of the hash of its other id, a row has no such id, or has it in place of the first."""


class LabelCodes:
    """The labels of the column that `option` names."""

    def __init__(self, column: str | None, option: str) -> None:
        self.column = column
        self.option = option
        self.codes: dict[str, int] = {}
        self.spellings: list[Counter[str]] = []

    def code(self, text: str, rows: int = 0) -> int:
        """The label's number, counting `rows` more of this spelling."""
        label = fold_label(text)
        if label in cells.MISSING_LABELS:
            return BLANK
        if label not in self.codes:
            if len(self.codes) >= _MOST_LABELS:
                raise refusal(
                    "too_many_labels", option=self.option, column=self.column, limit=_MOST_LABELS
                )
            self.codes[label] = len(self.codes)
            self.spellings.append(Counter())
        code = self.codes[label]
        self.spellings[code][label if label.isdigit() else text.strip()] += rows
        return code

    def encode(self, column: Any, chosen: Bools) -> Ints:
        """An Arrow column of text without nulls as codes; BLANK in the rows not chosen."""
        if not chosen.all():
            codes = np.full(len(column), BLANK, np.int16)
            codes[chosen] = self.encode(column.filter(chosen), chosen[chosen])
            return codes
        encoded = column.dictionary_encode()
        indices = numbers_of(encoded.indices)
        texts = encoded.dictionary.to_pylist()
        counts = np.bincount(indices, minlength=len(texts))
        known = np.full(len(texts), BLANK, np.int16)
        for place in np.flatnonzero(counts):  # It may have come with more labels than it uses.
            known[place] = self.code(texts[place], int(counts[place]))
        by_row: Ints = known.take(indices)
        return by_row

    def merge(self, other: "LabelCodes") -> None:
        for spellings in other.spellings:
            for text, rows in spellings.items():
                self.code(text, rows)

    @property
    def names(self) -> list[str]:
        """Each label in its commonest spelling."""
        return [min(each, key=lambda text: (-each[text], text)) for each in self.spellings]


# Ids that a spreadsheet turned into floats, so that different users may share one.

_MOST_REMEMBERED = 100_000


@dataclass
class RoundedIds:
    rows: int = 0
    arms_by_key: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Each rounded id has the arm of every row that assigns it."""
    repeated: set[int] = field(default_factory=set)
    """These ids are on several rows of a table that should have one row a user."""

    def note(self, rows: Rows, is_rounded: Bools, *, one_row_each: bool) -> None:
        chosen = np.flatnonzero(is_rounded)
        self.rows += len(chosen)
        for row in chosen[: max(_MOST_REMEMBERED - len(self.arms_by_key), 0)]:
            key = int(rows["key"][row])
            arms = self.arms_by_key[key]
            if rows["arm"][row] != BLANK:
                arms.append(int(rows["arm"][row]))
                if one_row_each and len(arms) > 1:
                    self.repeated.add(key)

    def merge(self, other: "RoundedIds") -> None:
        """The other's ids are its own."""
        self.rows += other.rows
        self.arms_by_key.update(other.arms_by_key)
        self.repeated |= other.repeated

    @property
    def has_too_many(self) -> bool:
        return len(self.arms_by_key) >= _MOST_REMEMBERED

    @property
    def shared(self) -> set[int]:
        """The keys that surely stand for several users."""
        in_two_arms = {key for key, arms in self.arms_by_key.items() if len(set(arms)) > 1}
        return self.repeated | in_two_arms


# What the scan has seen of each table's times.


class Spanned(NamedTuple):
    first: int
    last: int
    rows: int

    def joined(self, other: "Spanned") -> "Spanned":
        return Spanned(
            min(self.first, other.first), max(self.last, other.last), self.rows + other.rows
        )


@dataclass
class TimesSeen:
    """What the scan has seen of the times in each table of outcomes. Tables go by their numbers."""

    spans: dict[int, Spanned] = field(default_factory=dict)
    with_clock: set[int] = field(default_factory=set)
    """These tables have a time that is not midnight."""
    weekdays: set[int] = field(default_factory=set)
    """These weekdays occur in the other tables. Two are enough to show that they are not weekly."""

    @property
    def date_only(self) -> set[int]:
        return self.spans.keys() - self.with_clock

    def note(self, table: int, time: Ints) -> None:
        if not len(time):
            return
        self._add(table, Spanned(int(time.min()), int(time.max()), len(time)))
        if table in self.with_clock or (time[:100] % DAY).any() or (time % DAY).any():
            self.with_clock.add(table)
        elif len(self.weekdays) < 2:
            self.weekdays.update(np.flatnonzero(np.bincount(time // DAY % 7)).tolist())

    def merge(self, other: "TimesSeen") -> None:
        for table, span in other.spans.items():
            self._add(table, span)
        self.with_clock |= other.with_clock
        self.weekdays |= other.weekdays

    def _add(self, table: int, span: Spanned) -> None:
        self.spans[table] = span.joined(self.spans[table]) if table in self.spans else span


# A flat join, whose rows are each an exposure and an event at once.


_EXPOSED = {"time": "exposed", "utc": "exposed_utc"}


def with_exposures_apart(rows: Rows, is_sound: Bools, outcomes: Sequence[str]) -> tuple[Rows, Ints]:
    """Give each exposure a row of its own, as a table of assignments would.

    Beside an event, that row is a *twin*, which the account does not count again. `outcomes` are
    the columns that only an event has. Returns the row that each came from too.
    """
    assigns = is_sound & (rows["arm"] != BLANK)
    is_event = rows["time"] != FROM_THE_START
    origin = np.concatenate([np.arange(len(assigns)), np.flatnonzero(assigns & is_event)])
    both = {name: column[origin] for name, column in rows.items()}
    both["is_twin"] = np.arange(len(origin)) >= len(assigns)
    is_exposure = both["is_twin"] | ~is_event[origin]
    for name, own in _EXPOSED.items():
        if own in both:
            both[name] = np.where(is_exposure & assigns[origin], both.pop(own), both[name])
    both["arm"][assigns[origin] & ~is_exposure] = BLANK
    for name in outcomes:
        both[name][is_exposure] = np.nan
    return both, origin


def of_real_rows(reason: Ints, rows: Rows) -> Ints:
    """Give the reasons to enter in the account, which leaves out twins."""
    return np.where(rows["is_twin"], 0, reason) if "is_twin" in rows else reason


# A projection's batches to rows, keeping what must be known of the whole log.

ENOUGH_USERS = 20
"""An arm with this many is no typing error."""


class Scanner:
    def __init__(
        self,
        arms: LabelCodes,
        labels: dict[str, LabelCodes],
        *,
        outcomes: Sequence[str],
        identities: Sequence[int],
        excluded_arms: Sequence[str],
        has_times: bool,
        has_ids: bool,
        timezone: str,
        end: int,
        without_outlying_dates: Span | None,
        sampler: Sampler,
    ) -> None:
        """`labels` are by their columns in a projection, and `outcomes` are such columns too."""
        self._outcomes = outcomes
        self._identities = identities
        self._has_times = has_times
        self._without_outlying_dates = without_outlying_dates
        self._excluded_arms = excluded_arms
        self._timezone = timezone
        self._end = end
        self.has_ids = has_ids
        self.sampler = sampler
        self.arms = arms
        self.labels = labels
        self.ledger = Ledger()
        self.rounded = RoundedIds()
        self.some_users: dict[int, set[int]] = {}
        """Each arm's label has all of its users here, or at least `ENOUGH_USERS` of them."""
        self.times = TimesSeen()
        self.spare_links: list[Rows] = []
        """These hold the rows that link two ids, among those that are left out."""
        self.excluded: list[Rows] = []
        """These hold the ids of the rows that meet a condition which leaves users out."""
        self.first_exposures = np.full(_MOST_LABELS + 1, NEVER)
        """Each arm's label has the ticks of its earliest row here. The last entry is BLANK's."""

    def rows(self, batch: Any, places: Ints, *, table: int, holds_outcomes: bool) -> Rows:
        """The rows that are kept, with labels as codes and times as instants.

        The others go in the ledger.
        """
        labelled = {"arm": self.arms, **self.labels}
        numeric = [name for name in batch.schema.names if name not in (*labelled, "line", CELLS)]
        rows = {name: numbers_of(batch[name]) for name in numeric}
        reason = rows.pop("reason").copy()
        is_rounded = rows.pop("rounded")
        has_labels = (reason == 0) | ((reason >= Reason.NO_USER) & (reason <= Reason.BAD_VALUE))
        for name, codes in labelled.items():
            rows[name] = codes.encode(batch[name], has_labels)
        rows["place"] = places
        self._note_excluded(rows, reason)
        origin = None
        if "exposed" in rows:
            rows, origin = with_exposures_apart(rows, reason == 0, self._outcomes)
            reason, is_rounded, places = reason[origin], is_rounded[origin], rows["place"]
        self._add_reasons(reason, rows)
        if is_rounded.any():
            one_row_each = not (holds_outcomes and self._has_times)
            self.rounded.note(rows, (is_rounded != 0) & (reason == 0), one_row_each=one_row_each)
        # A user may be assigned twice without that being a duplicate.
        distinct = rows["arm"] + 1000 * np.int64(table) if holds_outcomes else places
        if "is_twin" in rows:
            distinct = np.where(rows["is_twin"], places, distinct)
        rows["row_hash"] = (rows["row_hash"] + distinct.astype(np.uint64)) * GOLDEN + rows["key"]
        if not self.has_ids:
            rows["key"] = places.astype(np.uint64)
        self.sampler.note(table, batch, rows, reason, origin)
        if reason.any():
            self.ledger.enter(of_real_rows(reason, rows), places)
            if "alias" in rows and table not in self._identities:
                self._note_spare_links(rows, reason)
            kept = np.flatnonzero(reason == 0)
            rows = {name: column.take(kept) for name, column in rows.items()}
        self._note_users(rows)
        np.minimum.at(self.first_exposures, rows["arm"], rows["time"])
        if holds_outcomes:
            time = rows["time"]
            if "is_twin" in rows:
                time = time[(rows["arm"] == BLANK) & (time != FROM_THE_START)]
            self.times.note(table, time)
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
            own = self.arms.codes[label]
            users = self.some_users.setdefault(own, set())
            users.update(list(other.some_users[code])[:ENOUGH_USERS])
            self.first_exposures[own] = min(self.first_exposures[own], other.first_exposures[code])
        self.ledger.merge(other.ledger)
        self.rounded.merge(other.rounded)
        self.times.merge(other.times)
        self.sampler.batches += other.sampler.batches
        self.excluded += other.excluded
        self.spare_links += other.spare_links

    @property
    def has_small_arm(self) -> bool:
        return any(0 < len(users) < ENOUGH_USERS for users in self.some_users.values())

    def _note_excluded(self, rows: Rows, reason: Ints) -> None:
        """A row says that its user is a bot even if it is left out, as by a filter or the end."""
        if (bits := rows.pop("excluded", None)) is None:
            return
        is_a_users = (reason == 0) | (reason > Reason.NO_USER)
        chosen = np.flatnonzero((bits != 0) & is_a_users)
        key = rows["key"] if self.has_ids else rows["place"].astype(np.uint64)
        ids = [key[chosen], *([rows["alias"][chosen]] if "alias" in rows else [])]
        for own in ids if len(chosen) else ():
            for met in np.unique(bits[chosen]).tolist():
                keys = np.unique(own[bits[chosen] == met])
                self.excluded.append({"key": keys, "bits": np.full(len(keys), met)})

    def _note_spare_links(self, rows: Rows, reason: Ints) -> None:
        """A login links its ids although a filter leaves out its day, or its kind of event."""
        is_a_link = (reason > Reason.BAD_TIME) & (rows["alias"] > ONLY_ALIAS)
        chosen = np.flatnonzero(is_a_link & (rows["time"] < self._end))
        links = {name: rows[name][chosen] for name in ("key", "alias", "time", "place")}
        self.spare_links.append(links | {"time": clock_of(self._timezone).instants(links["time"])})

    def keys_excluded_by(self, bit: int) -> Keys:
        """Give the ids of the rows that meet one of the layout's `exclusions`."""
        found = [each["key"][each["bits"] >> bit & 1 == 1] for each in self.excluded]
        return np.unique(np.concatenate([np.zeros(0, np.uint64), *found]))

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
        if kept := self._without_outlying_dates:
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
