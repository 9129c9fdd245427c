"""Whether files that are to be appended hold rows that the experiment already has.

Rows are compared by the columns in use. Two exports of one row may differ in a row number, or in
the time of the export.
"""

import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.base.arrays import Ints
from abcore.messages import refusal
from abcore.parsing.labels import fold
from abcore.reading.result import Reading
from abcore.rows.account import parts_of
from abcore.rows.projection import Projection
from abcore.schema.layout import TableLayout
from abcore.sources.files.listing import File
from abcore.sources.reasons import Reason
from abcore.sources.table import Table
from abcore.sources.workspace import numbers_of
from abcore.users.repeats import hash_of

_MOSTLY = 0.5
_TELLING_START = 50


def refuse_overlap(reading: Reading, table: Table, added: Sequence[File]) -> None:
    """The parts of `table` that come before those of the `added` files are the experiment's own.

    Rows with a time are the same only by mistake. Without one they may be alike by chance: then it
    takes a whole file to be sure, or users' rows that never repeated before.
    """
    every = reading.extraction.projections if reading.extraction else []
    projections = [each for each in every if each.layout.table is table]
    if not (projections and added):
        return
    laid, drops_duplicates = projections[0].layout, projections[0].plan.data.drop_duplicates
    if laid.may_overlap and (drops_duplicates or not _may_overlap(reading, added)):
        return
    parts = table.parts
    by_id = bool(laid.event_id) and all(part.has(str(laid.event_id)) for part in parts)
    by_part = [_prints(each, by_id=by_id) for each in projections]
    origins = [part.origin for part in parts]
    old_parts = next((at for at, origin in enumerate(origins) if origin in added), len(parts))
    for place in range(old_parts, len(parts)):
        new, earlier = by_part[place], by_part[:place]
        for part, own in zip(parts, earlier, strict=False):
            if len(new) and len(new) == len(own) and np.array_equal(np.sort(new), np.sort(own)):
                raise refusal("overlap.whole", file=parts[place].name, earlier=part.name)
            if len(own) >= _TELLING_START and np.array_equal(new[: len(own)], own):
                raise refusal("overlap.start", file=parts[place].name, earlier=part.name)
        old = np.concatenate(earlier)
        repeated = _count_among(new, old)
        if drops_duplicates is not False and repeated > _allowed(old, len(new), laid):
            key = "overlap.rows" if laid.may_overlap else "overlap.without_ids"
            raise refusal(key, rows=repeated, file=parts[place].name)


def _may_overlap(reading: Reading, added: Sequence[File]) -> bool:
    """Reading looks for such rows already, except among those that it leaves out early."""
    if reading.ledger.total(Reason.AFTER_END, Reason.EXCLUDED_ARM, Reason.STRAY_TIME):
        return True
    parts = parts_of(reading.tables)
    return any(parts[number].origin in added for number in reading.repeating_parts)


def _count_among(new: Ints, old: Ints) -> int:
    """Only the new rows, which are few, are put in a hash table."""
    shared = old[np.asarray(pa.compute.is_in(pa.array(old), pa.array(new)))]
    return int(np.asarray(pa.compute.is_in(pa.array(new), pa.array(shared))).sum())


def _allowed(old: Ints, added: int, laid: TableLayout) -> float:
    if laid.time:
        return 0
    alike_before = 1 - len(np.unique(old)) / max(len(old), 1)
    if not laid.user and alike_before:
        return added
    return added * min(10 * alike_before, _MOSTLY + alike_before)


def _prints(projection: Projection, *, by_id: bool) -> Ints:
    """A hash of each row that counts. If all files have ids of events, those see to repeats."""
    found = [np.zeros(0, np.uint64)]
    for batch, _ in projection.batches():
        names = batch.schema.names
        arms = batch["arm"].dictionary_encode()
        codes = [zlib.crc32(fold(label).encode()) for label in arms.dictionary.to_pylist()]
        arm = np.array(codes, np.uint64).take(numbers_of(arms.indices))
        in_use = [name for name in names if name in ("key", "time", "utc") or name[0] == "m"]
        counts = numbers_of(batch["reason"]) == 0
        if by_id:
            counts &= numbers_of(batch["has_id"]) == 0
        found.append(hash_of([arm, *(numbers_of(batch[name]) for name in in_use)])[counts])
    return np.concatenate(found)
