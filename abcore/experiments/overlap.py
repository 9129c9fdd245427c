"""Whether files that are to be appended hold rows that the experiment already has."""

import numpy as np

from abcore.base.arrays import Ints
from abcore.messages import refusal
from abcore.metrics.kinds import quantities_of
from abcore.plans.plan import Plan
from abcore.plans.values import NO_COLUMN
from abcore.rows.extraction import prepare
from abcore.rows.projection import Projection
from abcore.schema.layout import lay_out
from abcore.sources.table import Table, with_care
from abcore.sources.workspace import numbers_of

_MOSTLY = 0.5
_TELLING_START = 50


def refuse_overlap(tables: tuple[Table, ...], old_parts: int, plan: Plan) -> None:
    """The events' first `old_parts` are the experiment's own.

    Rows with a time are the same only by mistake. Without one they may be alike by chance: then it
    takes a whole file to be sure, or users' rows that never repeated before.
    """
    if plan.data.summary or plan.data.drop_duplicates:
        return

    def prints() -> list[Ints]:
        projections = prepare(lay_out(tables, plan), quantities_of(plan)).projections
        return [_prints(each) for each in projections if each.layout.holds_outcomes]

    by_part, parts = with_care(tables, prints), tables[0].parts
    for place in range(old_parts, len(parts)):
        new, earlier = by_part[place], by_part[:place]
        for part, own in zip(parts, earlier, strict=False):
            if len(new) and len(new) == len(own) and np.array_equal(np.sort(new), np.sort(own)):
                raise refusal("overlap.whole", file=parts[place].name, earlier=part.name)
            if len(own) >= _TELLING_START and np.array_equal(new[: len(own)], own):
                raise refusal("overlap.start", file=parts[place].name, earlier=part.name)
        old = np.concatenate(earlier)
        repeated = int(np.isin(new, old).sum())
        if repeated > _allowed(old, len(new), plan):
            key = "overlap.without_ids" if plan.data.user == (NO_COLUMN,) else "overlap.rows"
            raise refusal(key, rows=repeated, file=parts[place].name)


def _allowed(old: Ints, added: int, plan: Plan) -> float:
    if plan.data.time != NO_COLUMN:
        return 0
    alike_before = 1 - len(np.unique(old)) / max(len(old), 1)
    if plan.data.user == (NO_COLUMN,) and alike_before:
        return added
    return added * min(10 * alike_before, _MOSTLY + alike_before)


def _prints(projection: Projection) -> Ints:
    """A hash of each row that counts."""
    line = "line, " if projection.part.first_line is None else ""
    rows = f"(SELECT {line}{projection.select} FROM {projection.relation})"
    select, found = "hash(print, key, lower(trim(arm))) AS whole, reason", [np.zeros(0, np.uint64)]
    for batch, _ in projection.part.batches(select, rows):
        found.append(numbers_of(batch["whole"])[numbers_of(batch["reason"]) == 0])
    return np.concatenate(found)
