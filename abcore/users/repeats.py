"""Rows that say again what an earlier row said."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abcore.base.arrays import Bools, Ints
from abcore.rows.account import parts_at, tables_of
from abcore.rows.shards import Rows

_ODD = np.uint64(0x9E3779B97F4A7C15)


def exact_repeats(rows: Rows) -> Ints:
    """The rows that have an earlier event's id, or are the same as an earlier row in every cell."""
    suspects = np.flatnonzero(_is_shared(rows["print"]))
    if not len(suspects):
        return suspects
    # Hashes can collide, so the times and the numbers are compared too, bit for bit.
    time = rows["time"][suspects]
    columns = [rows[name][suspects].view(np.uint64) for name in ("print", *_numbers(rows))]
    columns.append(np.where(has_event_id(rows, suspects), 0, time))
    order = np.lexsort([time, *columns])  # The earliest is the one to keep.
    earlier, later = order[:-1], order[1:]
    is_same = np.all([column[later] == column[earlier] for column in columns], axis=0)
    return suspects[later[is_same]]


def repeats_across_files(rows: Rows, tables: Sequence[int]) -> Ints:
    """In these tables, the rows that an earlier file has too, going by the columns in use.

    Two exports of one event may differ in a row number, or in the time of the export. Where both
    have ids of events, those decide.
    """
    table = tables_of(rows["place"])
    own = np.flatnonzero(np.isin(table, tables))
    in_use = (rows[name][own] for name in ("key", "time", "arm", *_numbers(rows)))
    prints = hash_of([table[own], *in_use])
    is_shared = _is_shared(prints)
    suspects, part = own[is_shared], parts_at(rows["place"][own[is_shared]])
    distinct, group = np.unique(prints[is_shared], return_inverse=True)
    has_id = has_event_id(rows, suspects)

    def comes_after(among: Bools | slice) -> Bools:
        first = np.full(len(distinct), part.max(initial=0))
        np.minimum.at(first, group[among], part[among])
        return np.asarray(part > first[group])

    return suspects[np.where(has_id, comes_after(~has_id), comes_after(slice(None)))]


def has_event_id(rows: Rows, chosen: Ints | slice) -> Bools:
    if "has_id" not in rows:
        return np.zeros(len(rows["key"][chosen]), bool)
    return np.asarray(rows["has_id"][chosen] != 0)


def hash_of(columns: Iterable[NDArray[Any]]) -> NDArray[np.uint64]:
    """One for each row of some columns of numbers."""
    mixed = np.zeros(1, np.uint64)
    for column in columns:
        bits = column.view(np.uint64) if column.itemsize == 8 else column.astype(np.uint64)
        mixed = (mixed ^ bits) * _ODD
        mixed ^= mixed >> np.uint64(29)
    return mixed


def _numbers(rows: Rows) -> list[str]:
    return [name for name in rows if name.startswith("m")]


def _is_shared(prints: NDArray[np.uint64]) -> Bools:
    ordered = np.sort(prints)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.isin(prints, repeated) if len(repeated) else np.zeros(len(prints), bool)
