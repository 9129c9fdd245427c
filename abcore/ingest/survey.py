"""A survey of the data: some whole users, with every column of every table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.config.tables import Role
from abcore.core.arrays import Bools, Floats, Ints, Keys
from abcore.core.timeline import FROM_THE_START, clock_of
from abcore.ingest import cells, times
from abcore.ingest.cells import MISSING_VALUES, Cell, fold_label
from abcore.ingest.columns.layout import Layout, TableLayout
from abcore.ingest.columns.sample import kind_of_dates
from abcore.ingest.columns.spelling import rough_ticks
from abcore.ingest.rows.links import Links
from abcore.ingest.rows.membership import numbered_users
from abcore.ingest.rows.sampling import (
    BETWEEN_CELLS,
    SampledBatch,
    Sampler,
    is_sampled,
    sampled_columns,
)
from abcore.ingest.sources.workspace import ARROW, arrow_numbers, numbers_of
from abcore.metrics.events import EventLog, Events

BLANK = -1
MOST_LABELS = 300
"""A column with more values than this holds no labels, but perhaps keys, numbers or times."""
NEARLY_ALL = 0.95
_SHORTEST_DATE = len("1/2/26")


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells, as numbers that stand for its distinct values."""

    name: str
    codes: Ints
    """This has each row's value, or BLANK."""
    texts: Any
    """This Arrow array has the text of each value."""

    @staticmethod
    def of(name: str, texts: Any) -> "Column":
        """The commonest values are told apart as labels are, whatever their case or padding."""
        encoded = texts.dictionary_encode()
        codes = numbers_of(encoded.indices)
        counts = np.bincount(codes, minlength=len(encoded.dictionary))
        commonest = np.argsort(-counts, kind="stable")[:MOST_LABELS]
        merged, first = np.arange(len(counts), dtype=np.int32), dict[str, int]()
        for code, text in zip(
            commonest.tolist(), _listed(encoded.dictionary, commonest), strict=True
        ):
            label = fold_label(text)
            merged[code] = BLANK if label in MISSING_VALUES else first.setdefault(label, code)
        return Column(name, merged[codes], encoded.dictionary)

    @property
    def size(self) -> int:
        return len(self.texts)

    @property
    def holds_labels(self) -> bool:
        return 1 < self.size <= MOST_LABELS

    def label(self, code: int) -> str:
        return cells.BLANK if code == BLANK else str(self.texts[int(code)].as_py()).strip()


def _listed(texts: Any, places: Ints) -> list[str]:
    return list(texts.take(arrow_numbers(places)).to_pylist())


@dataclass(frozen=True, kw_only=True, eq=False)
class SurveyedTable:
    """The sampled users' rows in one table, in order of time. A repeated row is there once."""

    layout: TableLayout
    person: Ints
    """This numbers each row's id from 0, whether or not it is a user's of the experiment."""
    user: Ints
    """This is each row's user among the survey's, or BLANK."""
    time: Ints
    """This is each row's instant."""
    value: Floats
    """This is the primary outcome, or NaN."""
    reason: Ints
    """This is the `Reason` for which the scan left the row out, or 0."""
    arm: Column
    has_arm: Bools
    columns: Sequence[Column]

    @cached_property
    def is_members(self) -> Bools:
        """This marks the sound rows of the experiment's users."""
        return np.asarray((self.user != BLANK) & (self.reason == 0))

    def holds_dates(self, column: Column) -> bool:
        return self._kind_of_dates(column) is not None

    def _kind_of_dates(self, column: Column) -> str | None:
        table, filled = self.layout.table, column.codes[column.codes != BLANK]
        if not len(filled) or len(column.label(filled[0])) < _SHORTEST_DATE:
            return None
        return table.remembered(("dates", column.name), partial(kind_of_dates, table, column.name))

    def ticks(self, column: Column) -> Floats:
        """Read a column as times, roughly. A cell that is none gives NaN."""
        sql = rough_ticks(Cell("x"), self._kind_of_dates(column) or times.DATES)
        frame = pa.Table.from_arrays([column.texts], ["x"])
        cursor = self.layout.table.parts[0].workspace.cursor(frame)
        found = cursor.execute(f"SELECT {sql} FROM {ARROW}").fetchall()
        by_code = np.array([*(each for (each,) in found), None], float)
        return by_code[column.codes]

    def by_user(self, codes: Ints, users: int) -> Ints:
        """Give each user's first value that is not blank."""
        rows = np.flatnonzero(self.is_members & (codes != BLANK))
        first = np.full(users, len(codes))
        np.minimum.at(first, self.user[rows], rows)
        return np.asarray(np.append(codes, BLANK)[first])

    def is_constant(self, codes: Ints, users: int) -> bool:
        """Whether nearly every user with several rows has the same value on all of them."""
        rows = np.flatnonzero(self.is_members & (codes != BLANK))
        user = self.user[rows]
        differing = user[codes[rows] != self.by_user(codes, users)[user]]
        changing = np.count_nonzero(np.bincount(differing))
        return bool(changing <= (1 - NEARLY_ALL) * (np.bincount(user) > 1).sum())

    @property
    def is_known_at_entry(self) -> bool:
        return self.layout.table.role in (Role.ASSIGNMENTS, Role.ATTRIBUTES)


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    layout: Layout
    one_in: int
    """One of so many users was sampled."""
    events: Events
    """These are the sampled users of the experiment, with the rows that count."""
    tables: Sequence[SurveyedTable]
    """These are in the layout's order, without those in which no sampled user has a row."""

    @property
    def users(self) -> int:
        return len(self.events.arm)

    def of(self, laid: TableLayout) -> SurveyedTable | None:
        return next((each for each in self.tables if each.layout is laid), None)


def survey_of(
    layout: Layout, sampler: Sampler, log: EventLog, links: Links | None, timezone: str
) -> Survey:
    sampled = list(log.shards.map(partial(_sampled, sampler.one_in, sampler.has_ids)))
    keys = np.concatenate([each.key for each in sampled if each.key is not None])
    tables = []
    for number, laid in enumerate(layout.tables):
        batches = [each for each in sampler.batches if each.table == number and len(each.arms)]
        if batches and laid.table.role is not Role.IDENTITIES:
            tables.append(_surveyed(layout, laid, batches, keys, links, timezone))
    events = Events.joined(sampled)
    return Survey(layout=layout, one_in=sampler.one_in, events=events, tables=tables)


def _sampled(one_in: int, has_ids: bool, events: Events) -> Events:
    assert events.key is not None
    chosen = is_sampled(events.key, one_in, has_ids=has_ids)
    return replace(events.of_users(chosen), key=events.key[chosen])


def _surveyed(
    layout: Layout,
    laid: TableLayout,
    batches: Sequence[SampledBatch],
    keys: Keys,
    links: Links | None,
    timezone: str,
) -> SurveyedTable:
    rows = {name: np.concatenate([each.rows[name] for each in batches]) for name in batches[0].rows}
    kept = np.arange(len(rows["key"]))
    if laid.user:
        kept = np.sort(np.unique(rows["row_hash"], return_index=True)[1])
    kept = kept[np.argsort(rows["time"][kept], kind="stable")]
    rows = {name: column[kept] for name, column in rows.items()}
    if links and laid.holds_outcomes:  # Attributes that come with a login may follow from the arm.
        rows["key"], link = links.owners_of(rows["key"], rows["alias"])
        rows["has_arm"] &= link == 0

    # Numbering the users' keys first gives their rows the users' own numbers.
    person = numbered_users(np.concatenate([keys, rows["key"]]))[0][len(keys) :]
    is_timed = (rows["time"] != FROM_THE_START) & (rows["reason"] == 0)
    instants = clock_of(timezone).instants(np.where(is_timed, rows["time"], 0))
    columns = {each.name: each for each in _columns(sampled_columns(layout, laid), batches, kept)}
    arm = columns.pop(laid.arm or "", None)
    return SurveyedTable(
        layout=laid,
        person=person,
        user=np.where(person < len(keys), person, BLANK),
        time=np.where(is_timed, instants, FROM_THE_START),
        value=rows["value"],
        reason=rows["reason"],
        arm=arm or Column.of(str(laid.arm), _joined([each.arms for each in batches], kept)),
        has_arm=rows["has_arm"],
        columns=list(columns.values()),
    )


def _joined(arrays: Sequence[Any], kept: Ints) -> Any:
    return pa.concat_arrays([each.cast(pa.string()) for each in arrays]).take(arrow_numbers(kept))


def _columns(names: Sequence[str], batches: Sequence[SampledBatch], kept: Ints) -> list[Column]:
    if not names or batches[0].cells is None:
        return []
    joined = _joined([each.cells for each in batches], kept)
    every = pa.compute.split_pattern(joined, BETWEEN_CELLS).flatten()
    firsts = np.arange(len(kept)) * len(names)
    return [
        Column.of(name, every.take(arrow_numbers(firsts + place)))
        for place, name in enumerate(names)
    ]
