"""Whether several tables really are about the same users, over the same time."""

import re
from collections.abc import Iterator
from typing import Any

from abcore.base.timeline import DAY, Timeline
from abcore.messages import Note, note, refusal
from abcore.parsing import ids
from abcore.rows.scan import Scanner
from abcore.schema.layout import Layout, TableLayout
from abcore.sources.reasons import Reason
from abcore.users.tally import Tally

_FEWEST_TO_TELL = 20
"""So many rows without one assigned user are no chance."""
_ROWS_EXPECTED_IN_A_GAP = 30
_PADDED = re.compile(r"0\d+")


def _some_ids(laid: TableLayout) -> list[str]:
    return laid.table.present(laid.user[0])


def require_alike_ids(layout: Layout) -> None:
    """Where one table has 00123 and another 123, the longer ids match and the rest are lost."""
    if len(layout.tables) == 1:
        return
    by_table = {laid.table.key: _some_ids(laid) for laid in layout.tables if laid.user}
    for name, own in by_table.items():
        padded = {int(each): each for each in own if _PADDED.fullmatch(each) and len(each) < 40}
        width = min(map(len, padded.values()), default=0)
        for other, theirs in by_table.items() if padded else ():
            is_numbers = all(each.isdecimal() and not _PADDED.fullmatch(each) for each in theirs)
            if short := [each for each in theirs if is_numbers and len(each) < width]:
                example = padded.get(int(short[0]), next(iter(padded.values())))
                raise refusal("unlike_ids", table=other, own=short[0], other=name, theirs=example)


def check_joins(layout: Layout, tally: Tally) -> Iterator[Note]:
    for number, laid in enumerate(layout.tables):
        left_out = tally.ledger.of_table(number)
        strangers = left_out[Reason.NO_ARM]
        members = laid.table.rows - left_out.total() + left_out[Reason.BEFORE_EXPOSURE]
        if laid.assigns or members or not strangers:
            continue
        own, theirs = (next(iter(_some_ids(each)), "") for each in (laid, layout.assigning))
        facts: dict[str, Any] = {"table": laid.table.key, "other": layout.assigning.table.key}
        if own.isdecimal() != theirs.isdecimal():
            raise refusal("unlike_ids", own=own, theirs=theirs, **facts)
        if strangers >= _FEWEST_TO_TELL or not number:
            column = ", ".join(laid.user)
            raise refusal("ids_never_match", own=own, theirs=theirs, column=column, **facts)
        yield note("unmatched_table", **facts)
    for number, (count, key) in tally.listed_twice.items():
        laid = layout.tables[number]
        raise refusal("user_twice", table=laid.table.key, count=count, example=_id_of(laid, key))


def _id_of(laid: TableLayout, key: int) -> str:
    for part in laid.table.parts:
        texts = [ids.trimmed(part.cell(column)) for column in laid.user]
        query = f"SELECT concat_ws(', ', {', '.join(texts)}) {part.sound_rows}"
        for (found,) in part.query(f"{query} AND {ids.hashed(texts)} = {key} LIMIT 1"):
            return str(found)
    return "…"


def short_tables(layout: Layout, scanner: Scanner, timeline: Timeline) -> Iterator[Note]:
    """A table that was exported earlier than the rest makes the last days' users look idle."""
    if not timeline.is_dated or timeline.data_end is None:
        return
    for number, (first, last, rows) in scanner.times.spans.items():
        laid = layout.tables[number]
        gap = timeline.data_end - (last + DAY if number not in scanner.times.with_clock else last)
        expected = rows * gap / max(last - first, DAY)
        if laid.holds_outcomes and gap > DAY and expected >= _ROWS_EXPECTED_IN_A_GAP:
            end, others = timeline.spoken_moment(last // DAY * DAY), timeline.spoken(timeline.count)
            yield note("short_table", table=laid.table.key, last=end, others=others)
