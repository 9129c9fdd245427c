"""An analysis without time cannot allow for a ramp. A date beside the arms may still show one."""

from collections.abc import Iterator, Sequence

import numpy as np

from abcore.base.arrays import Floats
from abcore.base.timeline import DAY
from abcore.messages import Note, note
from abcore.parsing import times
from abcore.parsing.labels import fold_label
from abcore.parsing.words import mentions
from abcore.schema import vocabulary as words
from abcore.schema.layout import Layout, TableLayout
from abcore.schema.matching import filters_on, passes
from abcore.schema.sampled import MOST_COLUMNS_TRIED, is_filled, kind_of_dates
from abcore.schema.time_spelling import rough_ticks
from abcore.shares.changes import CERTAIN, changes_in


def hidden_ramp(layout: Layout, arms: Sequence[str]) -> Iterator[Note]:
    assigning = layout.assigning
    if layout.events.time or not assigning.arm or layout.plan.design.cluster_column:
        return
    table = assigning.table
    columns = [
        each for each in table.columns[:MOST_COLUMNS_TRIED] if not mentions(each, words.AFTER_ENTRY)
    ]
    dated = [each for each in columns if is_filled(table, each) and kind_of_dates(table, each)]
    likeliest = [each for each in dated if mentions(each, words.EXPOSING)]
    for column in [*likeliest, *words.ranked(dated, words.TIME), *dated][:1]:
        if changes_in(_entries_by_day(layout, assigning, column, arms), CERTAIN):
            key = "hidden_ramp.time_unused" if assigning is layout.events else "hidden_ramp.no_time"
            yield note(key, level="alert", column=column)


def _entries_by_day(layout: Layout, laid: TableLayout, column: str, arms: Sequence[str]) -> Floats:
    """Count the users who entered each arm on each day, shaped (arms, days)."""
    table, places = laid.table, {fold_label(arm): place for place, arm in enumerate(arms)}
    where = filters_on(table, layout.plan)
    kind = kind_of_dates(table, column) or times.DATES
    by_day = []
    for part in table.parts:
        user = ", ".join(part.cell(name).text for name in laid.user)
        rows = f"""SELECT {laid.arm_cell(part).text} AS arm, {rough_ticks(part.cell(column), kind)}
            AS ticks, {f"hash({user})" if user else "row_number() OVER ()"} AS who
            {part.sound_rows} AND {passes(part, where)}"""
        firsts = f"SELECT arm, min(ticks) // {DAY} AS day FROM ({rows}) GROUP BY who, arm"
        by_day += part.query(f"SELECT arm, day, count(*) FROM ({firsts}) GROUP BY ALL")
    found = [(arm, day, users) for arm, day, users in by_day if arm and day is not None]
    days = {day: place for place, day in enumerate(sorted({day for _, day, _ in found}))}
    counts = np.zeros((len(arms), len(days)))
    for arm, day, users in found:
        if fold_label(arm) in places:
            counts[places[fold_label(arm)], days[day]] += users
    return counts
