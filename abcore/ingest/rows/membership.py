"""Which labels are arms, and which arm each user is in from when."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from abcore.core.arrays import Bools, Ints
from abcore.core.limits import MAX_SEGMENTS
from abcore.core.messages import Note, note, refusal
from abcore.core.shards import Rows, Shards
from abcore.core.timeline import NEVER
from abcore.ingest import cells
from abcore.ingest.cells import fold_label, is_total, natural_order
from abcore.ingest.columns.vocabulary import Tracker, is_no_arm
from abcore.ingest.rows.account import tables_of
from abcore.ingest.rows.scan import BLANK, ENOUGH_USERS, LabelCodes, Scanner
from abcore.ingest.rows.tally import hash_of
from abcore.ingest.sources.workspace import numbers_of

# From the labels that were seen to arms and segments.

TINY = -2
"""In place of an arm, this marks a label that is taken for a typing error."""
FOOTER = -3
"""The same for the label of a row of totals, in a file that has no time to tell one by."""


@dataclass(frozen=True)
class Groups:
    names: tuple[str, ...]
    of_label: Ints
    """This gives the group of each label's code.

    One more entry, the last, is what BLANK indexes.
    """
    notes: tuple[Note, ...] = ()


def numbered_users(keys: Ints) -> tuple[Ints, int]:
    """Each row's user, numbered from 0, and how many there are."""
    user, distinct = numbered_keys(keys)
    return user, len(distinct)


def numbered_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Each row's user, numbered from 0, and each user's key."""
    array = pa.Array.from_buffers(pa.uint64(), len(keys), [None, pa.py_buffer(keys)])
    encoded = array.dictionary_encode()
    return numbers_of(encoded.indices).astype(np.intp), numbers_of(encoded.dictionary)


def arms_of(shards: Shards[Rows], scanner: Scanner, tracker: Tracker) -> Groups:
    labels = scanner.arms.names
    of_label = np.full(len(labels) + 1, BLANK, np.int16)
    real = [code for code in range(len(labels)) if scanner.some_users.get(code)]
    notes: list[Note] = []
    seen = [labels[code] for code in real]
    false: list[tuple[int, int, Note | None]] = [
        (code, BLANK, note("outside_label", label=labels[code]))
        for code in real
        if is_no_arm(labels[code], seen, tracker)
    ]
    if scanner.has_small_arm or any(map(_may_mean_no_arm, labels)):
        false += _false_arms(shards, labels)
    for code, instead, why in false:
        if code in real:
            of_label[code] = instead
            real.remove(code)
            notes += filter(None, [why])
    for label in (labels[code] for code in real):
        if len(real) > 2 and _may_mean_no_arm(label) and fold_label(label) != "none":
            notes.append(note("missing_arm", label=label))
    merged = [text for each in scanner.arms.spellings if len(each) > 1 for text in sorted(each)]
    if merged:
        notes.append(note("merged_labels", level="info", labels=merged))
    real.sort(key=lambda code: natural_order(labels[code]))
    of_label[real] = np.arange(len(real))
    return Groups(tuple(labels[code] for code in real), of_label, tuple(notes))


def _may_mean_no_arm(label: str) -> bool:
    return fold_label(label) in cells.PERHAPS_MISSING_LABELS


def _false_arms(shards: Shards[Rows], labels: list[str]) -> list[tuple[int, int, Note | None]]:
    """The code of each label that is no arm, what it is instead, and why."""
    sizes, shared, totals = np.sum(list(shards.map(partial(_label_sizes, len(labels)))), axis=0)
    found: list[tuple[int, int, Note | None]] = []
    for code, (label, users) in enumerate(zip(labels, sizes, strict=True)):
        if _may_mean_no_arm(label) and shared[code] > users / 2:
            found.append((code, BLANK, note("blank_arm", level="info", label=label)))
        elif is_total(label) and 0 < users < min(ENOUGH_USERS, sizes.max() / 2):
            found.append((code, FOOTER, None))
        elif 0 < users < min(ENOUGH_USERS, 0.01 * totals[code]):
            found.append((code, TINY, note("tiny_arm", label=label, users=users)))
    return found


def _label_sizes(labels: int, rows: Rows) -> Ints:
    """Count each label's users, those of them who have another label too, and the users of any."""
    has_label = rows["arm"] >= 0
    user, count = numbered_users(rows["key"][has_label])
    user, label = np.divmod(np.unique(user * labels + rows["arm"][has_label]), labels)
    is_shared = np.bincount(user)[user] > 1
    sizes = np.bincount(label, minlength=labels)
    shared = np.bincount(label[is_shared], minlength=labels)
    return np.stack([sizes, shared, np.full(labels, count)])


def labels_of(codes: LabelCodes) -> Groups:
    """Put the labels of a column that describes users in order."""
    labels = codes.names
    if len(labels) > MAX_SEGMENTS:
        raise refusal(
            "too_many_segments",
            option=codes.option,
            column=codes.column,
            count=len(labels),
            limit=MAX_SEGMENTS,
        )
    ordered = sorted(labels, key=natural_order)
    return Groups(tuple(ordered), np.array([*map(ordered.index, labels), BLANK]))


# Which arm each of a shard's users is in, and from when.

Chosen = Ints | slice
"""This picks some rows. All of them are picked by a slice, which copies nothing."""
NO_ARM = -1


def chosen(flags: Bools) -> Chosen:
    return slice(None) if flags.all() else np.flatnonzero(flags)


@dataclass(frozen=True, kw_only=True)
class Exposures:
    """The rows that put some units in arms. A unit is a user, or a cluster of users."""

    count: int
    unit: Ints
    """This is the unit of each row. `arm` and `time` are by row too."""
    arm: Ints
    time: Ints

    @cached_property
    def entry(self) -> Ints:
        """This is each unit's first exposure, or NEVER if it has none.

        The arrays below are by unit too.
        """
        entry = np.full(self.count, NEVER)
        np.minimum.at(entry, self.unit, self.time)
        return entry

    @cached_property
    def only_arm(self) -> Ints:
        return self._sole_arm(slice(None))

    @cached_property
    def is_multiply_exposed(self) -> Bools:
        """Whether it was seen in several arms."""
        multiply_exposed: Bools = (self.only_arm == NO_ARM) & (self.entry < NEVER)
        return multiply_exposed

    @cached_property
    def first_arm(self) -> Ints:
        """A unit that entered two arms at the same time has none."""
        if not self.is_multiply_exposed.any():
            return self.only_arm
        return self._sole_arm(np.flatnonzero(self.time == self.entry[self.unit]))

    def moves(self, arms: int) -> Ints:
        """Count the units that left each arm and those that came to it, shaped (2, arms)."""
        first = self.first_arm[self.unit]
        rows = np.flatnonzero((self.arm != first) & (first != NO_ARM))
        unit, came = np.divmod(np.unique(self.unit[rows] * arms + self.arm[rows]), arms)
        return np.stack(
            [np.bincount(each, minlength=arms) for each in (self.first_arm[unit], came)]
        )

    def _sole_arm(self, rows: Chosen) -> Ints:
        lowest = np.full(self.count, 2**14, self.arm.dtype)
        highest = np.full(self.count, NO_ARM, self.arm.dtype)
        np.minimum.at(lowest, self.unit[rows], self.arm[rows])
        np.maximum.at(highest, self.unit[rows], self.arm[rows])
        highest[lowest != highest] = NO_ARM
        return highest


def with_users_clusters(rows: Rows) -> Rows:
    """Every row takes the cluster of its user's earliest row that names one.

    A user who has none becomes a cluster, under the negative of the user's own key.
    """
    user, count = numbered_users(rows["key"])
    named = np.flatnonzero(rows["cluster"])
    earliest = np.full(count, NEVER)
    np.minimum.at(earliest, user[named], rows["time"][named])
    first = named[rows["time"][named] == earliest[user[named]]]
    cluster = np.zeros(count, np.int64)
    np.maximum.at(cluster, user[first], rows["cluster"][first])
    alone = -1 - (rows["key"] & np.uint64(2**62 - 1)).astype(np.int64)
    return rows | {"cluster": np.where(cluster[user] > 0, cluster[user], alone)}


# Rows as a spreadsheet's pivot takes them, which knows nothing of exposure.


class Pivot(IntEnum):
    """Each of these is one step nearer to how abcore counts. In all, a user's every row counts."""

    PLAIN = 1
    """A row is in the arm that it names, so a user may be in several."""
    ONE_ARM_EACH = 2
    EVERY_USER = 3
    """The assigned users who have no row count too."""


def pivoted(pivot: Pivot, arms: Groups, outcome_tables: tuple[int, ...], rows: Rows) -> Rows:
    """Give every row an arm, so that its user is in the experiment from the first row on."""
    user, count = numbered_users(rows["key"])
    named = np.flatnonzero(arms.of_label[rows["arm"]] >= 0)
    entry = np.full(count, NEVER)
    np.minimum.at(entry, user[named], rows["time"][named])
    first = named[rows["time"][named] == entry[user[named]]]
    label = np.full(count, -1, rows["arm"].dtype)
    label[user[first]] = rows["arm"][first]
    changed = {"arm": label[user]}
    if pivot is Pivot.PLAIN:
        changed["arm"][named] = rows["arm"][named]
        changed["key"] = hash_of([rows["key"], changed["arm"]])
    if pivot is Pivot.EVERY_USER or not outcome_tables:
        return rows | changed
    kept = np.isin(tables_of(rows["place"]), outcome_tables)
    return {name: column[kept] for name, column in (rows | changed).items()}
