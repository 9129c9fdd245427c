"""A copy of an experiment's data that holds only the rows and columns which its plan uses.

A log may hold other experiments, and columns such as e-mail addresses. Neither goes into an export.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from abcore.analysis.measure import measure
from abcore.base.arrays import Ints
from abcore.experiments.experiment import Experiment
from abcore.experiments.succession import has_same_sums
from abcore.messages import InputError, refusal
from abcore.parsing.cells import NO_CELL
from abcore.pipeline import Pipeline, notes_of
from abcore.reading.read import read
from abcore.reading.result import Reading
from abcore.rows.account import parts_of, places_of
from abcore.rows.projection import Projection
from abcore.schema.matching import filters_on
from abcore.schema.number_spelling import number_sql
from abcore.schema.summary_columns import summary_columns
from abcore.schema.time_spelling import TimeSpelling, time_spelling
from abcore.schema.trackers import telling_columns
from abcore.schema.vocabulary import EVENT, ranked
from abcore.sources.files.listing import File
from abcore.sources.files.source import FileSource
from abcore.sources.inputs import Inputs
from abcore.sources.part import Part
from abcore.sources.table import TRIMMED_COLUMN, Table
from abcore.sources.workspace import numbers_of


@dataclass(frozen=True, kw_only=True)
class Trimmed:
    files: list[File]
    rows: int
    columns: list[str]


@dataclass(frozen=True, kw_only=True)
class _Wanted:
    """What is kept of one part."""

    table: Table
    part: Part
    columns: dict[str, str]
    """This is the SQL of each column that is kept.

    Numbers are kept parsed, since fewer rows might not show their spelling.
    """
    lines: Ints
    projection: Projection | None = None


def trimmed(experiment: Experiment) -> Trimmed:
    """A Parquet file for each part. The copy is read once, to be sure of the same sums."""
    plan = experiment.plan
    reading = read(experiment.pipeline.tables(plan), plan, lists_rows=True)
    wanted = list(_of_log(reading) if reading.extraction else _of_summaries(reading))
    files: dict[str, list[File]] = {}
    for each in wanted:
        files.setdefault(each.table.key, []).append(_written(each))
    inputs = Inputs({name: [FileSource(tuple(own))] for name, own in files.items()})
    try:
        is_same = has_same_sums(measure(reading), Pipeline(inputs, is_running=True).measured(plan))
    except InputError as error:
        if error.may_pass:
            raise
        is_same = False
    if not is_same:
        raise refusal("export_differs", name=experiment.name)
    filled = (name for each in wanted for name, sql in each.columns.items() if sql != NO_CELL.sql)
    return Trimmed(
        files=inputs.files(),
        rows=sum(len(each.lines) for each in wanted),
        columns=list(dict.fromkeys(filled)),
    )


def _of_log(reading: Reading) -> Iterator[_Wanted]:
    assert reading.extraction
    assert reading.needed_places is not None
    places, parts = np.sort(reading.needed_places), parts_of(reading.tables)
    projections = {each.part: each for each in reading.extraction.projections}
    alerts = (note.said for note in notes_of(reading) if note.level == "alert")
    doubted = [str(said.facts["column"]) for said in alerts if "column" in said.facts]
    for table in reading.tables:
        for part in table.parts:
            if projection := projections.get(part):
                start, end = (
                    places_of(parts.index(part) + step, np.zeros(1, int), projection.number)[0]
                    for step in (0, 1)
                )
                lines = (
                    places[np.searchsorted(places, start) : np.searchsorted(places, end)] - start
                )
                columns = _columns_of(projection, doubted)
            else:  # The table has no rows yet.
                lines, columns = places[:0], dict.fromkeys(part.columns, NO_CELL.sql)
            yield _Wanted(
                table=table, part=part, columns=columns, lines=lines, projection=projection
            )


def _columns_of(projection: Projection, doubted: Sequence[str]) -> dict[str, str]:
    """`doubted` columns put the verdict in doubt, and must go on doing so.

    The columns by which a tracker's export is known are kept, empty.
    """
    laid, part = projection.layout, projection.part
    numbers = {projection.measures[at].column: f"v{at}" for at in projection.parsed}
    texts = [*laid.user, laid.time, laid.arm, *laid.currencies.values(), *doubted]
    texts += [column for column, _ in filters_on(laid.table, projection.plan)]
    texts += [projection.measures[at].column for at in projection.labelled]
    for own in (projection.measures[at] for at in projection.parsed):
        texts += [each.column for each in (own.rows, own.steps) if each]
    if laid.event_id:
        texts += [laid.event_id, *ranked(laid.table.columns, EVENT)[:1]]
    if projection.gives_cluster:
        texts.append(projection.plan.design.cluster_column)
    columns = dict.fromkeys(telling_columns(laid.table), NO_CELL.sql)
    columns |= {name: f"CAST({sql} AS DOUBLE)" for name, sql in numbers.items() if name}
    columns |= {name: part.cell(name).sql for name in texts if name}
    columns |= _parsed_time(laid.time, projection.time, part)
    return {name: sql for name, sql in columns.items() if part.has(name)}


def _of_summaries(reading: Reading) -> Iterator[_Wanted]:
    (table,), data = reading.tables, reading.plan.data
    summary = summary_columns(table, reading.plan)
    assert summary
    numbers = {
        name: number_sql(table, name, data.decimal, is_count=name in summary.counts)
        for name in sorted(summary.all)
    }
    time = table.named(data.time or "")
    spelling = time_spelling(table, time, data) if time else None
    left_out = np.concatenate([np.zeros(0, int), *reading.ledger.places.values()])
    for number, part in enumerate(table.parts):
        texts = [data.arm, time, *(column for column, _ in data.where)]
        columns = dict.fromkeys(telling_columns(table), NO_CELL.sql)
        columns |= {name: part.cell(name).sql for name in texts if name and part.has(name)}
        columns |= {name: f"CAST({sql[part]} AS DOUBLE)" for name, sql in numbers.items()}
        columns |= _parsed_time(time, spelling, part)
        lines = np.concatenate([np.zeros(0, int), *(own for _, own in part.batches("1"))])
        lines = lines[~np.isin(places_of(number, lines), left_out)]
        yield _Wanted(table=table, part=part, columns=columns, lines=lines)


def _parsed_time(name: str | None, spelling: TimeSpelling | None, part: Part) -> dict[str, str]:
    """Keep a time parsed if it took other rows to tell its year, or its day from its month."""
    if name and spelling and (spelling.orders or spelling.start):
        return {name: f"make_timestamp({spelling.sql[part]})"}
    return {}


def _written(wanted: _Wanted) -> File:
    file = replace(File.temporary(wanted.part.name), table=wanted.table.key)
    names = list(wanted.columns)
    select = ", ".join(f"{sql} AS x{place}" for place, sql in enumerate(wanted.columns.values()))
    relation = wanted.projection.relation if wanted.projection else wanted.part.relation
    empty = wanted.part.workspace.cursor(wanted.part.arrow).sql(
        f"SELECT {select} FROM {relation} LIMIT 0"
    )
    fields = [
        each.with_name(name)
        for each, name in zip(empty.to_arrow_table().schema, names, strict=True)
    ]
    schema = pa.schema([*fields, (TRIMMED_COLUMN, pa.int64())])
    numbers, done = _row_numbers(wanted), 0
    with pa.parquet.ParquetWriter(file.path, schema, compression="zstd") as writer:
        for batch in _kept(wanted, select, relation):
            cells = [batch[f"x{place}"] for place in range(len(names))]
            writer.write_batch(pa.record_batch([*cells, numbers[done : done + len(batch)]], schema))
            done += len(batch)
    return file


def _row_numbers(wanted: _Wanted) -> Ints:
    """Two rows share a number only if they were the same in the columns that are left out too."""
    if not wanted.projection:
        return np.arange(len(wanted.lines))
    batches = _kept(wanted, wanted.projection.select, wanted.projection.relation)
    prints = np.concatenate([np.zeros(0, np.uint64), *(numbers_of(b["print"]) for b in batches)])
    _, first, same = np.unique(prints, return_index=True, return_inverse=True)
    return first[same]


def _kept(wanted: _Wanted, select: str, relation: str) -> Iterator[Any]:
    for batch, lines in wanted.part.batches(select, relation) if len(wanted.lines) else ():
        at = np.minimum(np.searchsorted(wanted.lines, lines), len(wanted.lines) - 1)
        yield batch.filter(pa.array(wanted.lines[at] == lines))
