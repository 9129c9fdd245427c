"""Whether files that are to be appended hold rows that the experiment already has."""

import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.base.arrays import Ints
from abcore.messages import refusal
from abcore.metrics.kinds import quantities_of
from abcore.parsing.labels import fold
from abcore.plans.plan import Plan
from abcore.plans.values import NO_COLUMN
from abcore.reading.result import Reading
from abcore.rows.account import parts_of
from abcore.rows.extraction import prepare
from abcore.rows.projection import Projection
from abcore.schema.layout import lay_out
from abcore.schema.several import flattened
from abcore.sources.files.listing import File
from abcore.sources.reasons import Reason
from abcore.sources.table import Table, with_care
from abcore.sources.workspace import numbers_of

_ODD = np.uint64(0x9E3779B97F4A7C15)
_MOSTLY = 0.5
_TELLING_START = 50


def refuse_overlap(reading: Reading, table: Table, added: Sequence[File], plan: Plan) -> None:
    """The parts of `table` that come before those of the `added` files are the experiment's own.

    Rows with a time are the same only by mistake. Without one they may be alike by chance: then it
    takes a whole file to be sure, or users' rows that never repeated before.
    """
    if plan.data.summary or plan.of_table(table.key).data.drop_duplicates or not added:
        return
    if not _may_overlap(reading, added):
        return
    tables = tuple(reading.tables)
    plan = flattened(plan, tables) if plan.tables else plan

    def prints() -> list[Ints]:
        projections = prepare(lay_out(tables, plan), quantities_of(plan)).projections
        return [_prints(each) for each in projections if each.layout.table is table]

    by_part, parts = with_care(tables, prints), table.parts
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
        if repeated and repeated > _allowed(old, len(new), plan):
            key = "overlap.without_ids" if plan.data.user == (NO_COLUMN,) else "overlap.rows"
            raise refusal(key, rows=repeated, file=parts[place].name)


def _may_overlap(reading: Reading, added: Sequence[File]) -> bool:
    """Reading looks for repeats already, except among rows that it leaves out early."""
    if reading.ledger.total(Reason.AFTER_END, Reason.EXCLUDED_ARM, Reason.STRAY_TIME):
        return True
    parts = parts_of(reading.tables)
    return any(parts[number].origin in added for number in reading.repeating_parts)


def _count_among(new: Ints, old: Ints) -> int:
    """Only the new rows, which are few, are put in a hash table."""
    shared = old[np.asarray(pa.compute.is_in(pa.array(old), pa.array(new)))]
    return int(np.asarray(pa.compute.is_in(pa.array(new), pa.array(shared))).sum())


def _allowed(old: Ints, added: int, plan: Plan) -> float:
    if plan.data.time != NO_COLUMN:
        return 0
    alike_before = 1 - len(np.unique(old)) / max(len(old), 1)
    if plan.data.user == (NO_COLUMN,) and alike_before:
        return added
    return added * min(10 * alike_before, _MOSTLY + alike_before)


def _prints(projection: Projection) -> Ints:
    """A hash of each row that counts."""
    found = [np.zeros(0, np.uint64)]
    for batch, _ in projection.batches():
        arms = batch["arm"].dictionary_encode()
        codes = [zlib.crc32(fold(label).encode()) for label in arms.dictionary.to_pylist()]
        arm = np.array(codes, np.uint64).take(numbers_of(arms.indices))
        whole = (numbers_of(batch["print"]) + arm) * _ODD + numbers_of(batch["key"])
        found.append(whole[numbers_of(batch["reason"]) == 0])
    return np.concatenate(found)
