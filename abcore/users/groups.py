"""From the labels that were seen to arms and segments."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from abcore.base.arrays import Ints
from abcore.messages import Note, note, refusal
from abcore.parsing import missing
from abcore.parsing.labels import fold_label, is_total, natural_order
from abcore.plans.limits import MAX_SEGMENTS
from abcore.rows.codes import BLANK, LabelCodes
from abcore.rows.scan import ENOUGH_USERS, Scanner
from abcore.rows.shards import Rows, Shards
from abcore.schema.trackers import Tracker, is_no_arm
from abcore.sources.workspace import numbers_of

TINY = -2
"""In place of an arm, for a label that is taken for a typing slip."""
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
    return fold_label(label) in missing.PERHAPS_LABELS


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
