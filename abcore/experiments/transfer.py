"""Export and import. An export is a store with one experiment, and only the data that it uses."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from abcore.analysis.aggregates import Aggregates
from abcore.analysis.aggregating import aggregate
from abcore.analysis.pipeline import Pipeline, notes_of
from abcore.config.plan import Plan
from abcore.core import timeline
from abcore.core.arrays import Ints
from abcore.core.messages import InputError, Note, note, refusal, say
from abcore.experiments import saved
from abcore.experiments.experiment import Experiment
from abcore.experiments.merging import has_same_sums
from abcore.experiments.record import Export, Record, checked_name
from abcore.experiments.store.chunks import described
from abcore.experiments.store.repository import Store
from abcore.ingest.cells import NO_CELL
from abcore.ingest.columns.conditions import Filters
from abcore.ingest.columns.expressions import NUMBER
from abcore.ingest.columns.spelling import TimeSpelling, number_sql, time_spelling
from abcore.ingest.columns.summaries import summary_columns
from abcore.ingest.columns.vocabulary import EVENT, ranked, telling_columns
from abcore.ingest.read import read
from abcore.ingest.reading import Reading
from abcore.ingest.rows.account import parts_of, places_of
from abcore.ingest.rows.measures import is_in
from abcore.ingest.rows.projection import Projection
from abcore.ingest.sources.files import File
from abcore.ingest.sources.formats import FileSource
from abcore.ingest.sources.inputs import Inputs
from abcore.ingest.sources.part import Part
from abcore.ingest.sources.table import TRIMMED_COLUMN, Table
from abcore.ingest.sources.workspace import numbers_of

# A copy of an experiment's data that holds only the rows and columns which its plan uses.
#
# A log may hold other experiments, and columns such as e-mail addresses. Neither goes into an
# export.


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
    """A Parquet file for each part. The copy is read once, to be sure of the same sums.

    The columns that only leave users out, such as e-mail addresses, are emptied if that will do.
    """
    plan = experiment.plan
    tables = experiment.pipeline.tables(plan)
    reading = read(tables, plan, lists_rows=True)
    has_exclusions = bool(reading.extraction and reading.extraction.layout.exclusions)
    for keeps_exclusions in (False, True)[: 1 + has_exclusions]:
        wanted = list(
            _of_log(reading, tables, keeps_exclusions)
            if reading.extraction
            else _of_summaries(reading)
        )
        files: dict[str, list[File]] = {}
        for each in wanted:
            files.setdefault(each.table.key, []).append(_written(each))
        inputs = Inputs({name: [FileSource(tuple(own))] for name, own in files.items()})
        if _gives_the_same(reading, inputs, plan):
            filled = (k for each in wanted for k, sql in each.columns.items() if sql != NO_CELL.sql)
            rows = sum(len(each.lines) for each in wanted)
            return Trimmed(files=inputs.files(), rows=rows, columns=list(dict.fromkeys(filled)))
    raise refusal("export_differs", name=experiment.name)


def _gives_the_same(reading: Reading, copy: Inputs, plan: Plan) -> bool:
    try:
        return has_same_sums(aggregate(reading), Pipeline(copy, is_running=True).aggregates(plan))
    except InputError as error:
        if error.may_pass:
            raise
        return False


def _of_log(reading: Reading, tables: Sequence[Table], keeps_exclusions: bool) -> Iterator[_Wanted]:
    assert reading.extraction
    assert reading.needed_places is not None
    places, parts = np.sort(reading.needed_places), parts_of(reading.tables)
    projections = {each.part: each for each in reading.extraction.projections}
    alerts = (note.said for note in notes_of(reading) if note.level == "alert")
    doubted = [str(said.facts["column"]) for said in alerts if "column" in said.facts]
    for table in tables:
        for part in table.parts:
            if projection := projections.get(part):
                start, end = (
                    places_of(parts.index(part) + step, np.zeros(1, int), projection.number)[0]
                    for step in (0, 1)
                )
                lines = (
                    places[np.searchsorted(places, start) : np.searchsorted(places, end)] - start
                )
                columns = _columns_of(projection, doubted, keeps_exclusions)
            else:  # The table has no rows yet, or no part to play.
                lines, columns = places[:0], dict.fromkeys(part.columns, NO_CELL.sql)
            yield _Wanted(
                table=table, part=part, columns=columns, lines=lines, projection=projection
            )


def _columns_of(
    projection: Projection, doubted: Sequence[str], keeps_exclusions: bool
) -> dict[str, str]:
    """`doubted` columns put the verdict in doubt, and must go on doing so.

    The columns by which a tracker's export is known are kept, empty.
    """
    laid, part, own = projection.layout, projection.part, projection.definitions
    read = own.read | own.read_to_exclude if keeps_exclusions else own.read
    texts = [*laid.user, laid.alias, laid.time, laid.exposure, laid.arm, *laid.currencies.values()]
    texts += doubted
    texts += sorted(
        name for name, kind in read if kind is not NUMBER or name not in own.parsed_columns
    )
    labelled = [each for each in projection.scan_columns if each.is_label]
    texts += [each.column for each in labelled if is_in(projection.whole, laid, each)]
    if laid.event_id:
        texts += [laid.event_id, *ranked(laid.table.columns, EVENT)[:1]]
    if projection.gives_cluster:
        texts.append(projection.plan.design.cluster_column)
    emptied = [*telling_columns(laid.table), *sorted(name for name, _ in own.read_to_exclude)]
    columns = dict.fromkeys(emptied, NO_CELL.sql)
    columns |= {name: f"CAST({sql} AS DOUBLE)" for name, sql in own.parsed_columns.items()}
    columns |= {name: part.cell(name).sql for name in texts if name}
    columns |= _parsed_time(laid.time, projection.time, part)
    columns |= _parsed_time(laid.exposure, projection.exposure, part)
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
        texts = [data.arm, time, *Filters.on(table, reading.plan).columns]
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
    row_hashes = np.concatenate(
        [np.zeros(0, np.uint64), *(numbers_of(b["row_hash"]) for b in batches)]
    )
    _, first, same = np.unique(row_hashes, return_index=True, return_inverse=True)
    return first[same]


def _kept(wanted: _Wanted, select: str, relation: str) -> Iterator[Any]:
    for batch, lines in wanted.part.batches(select, relation) if len(wanted.lines) else ():
        at = np.minimum(np.searchsorted(wanted.lines, lines), len(wanted.lines) - 1)
        yield batch.filter(pa.array(wanted.lines[at] == lines))


# An experiment as one file: a store that holds nothing else.

SUFFIX = ".abcore"


def exported(store: Store, experiment: Experiment, *, all_data: bool = False) -> tuple[File, str]:
    """Export an experiment to a temporary file, with a sentence that says what it holds.

    Unless `all_data`, that is only the rows and columns which the plan uses.
    """
    record, aggregates = experiment.record, experiment.analysis.aggregates
    if all_data or not record.files:
        files = store.copy_out(record, record.files)
        holds = say("exported.all" if files else "exported.sums", files=aggregates.account.files)
    else:
        copy = trimmed(experiment)
        files, record = copy.files, replace(record, files=described(copy.files))
        rows = aggregates.account.rows
        holds = say("exported.trimmed", kept=copy.rows, rows=rows, columns=copy.columns)
        notes = tuple(each for each in aggregates.notes if each.code != "trimmed_copy")
        aggregates = replace(aggregates, notes=(*notes, note("trimmed_copy", level="info")))
    if not all_data:
        notes = tuple(Note.of(each.said.redacted(), each.level) for each in aggregates.notes)
        users = {arm: who.redacted() for arm, who in aggregates.furthest_users.items()}
        aggregates = replace(aggregates, notes=notes, furthest_users=users)
    if record.files != experiment.record.files:
        entry = Export(at=timeline.now(), text=str(holds))
        record = replace(record, history=(*record.history, entry))
    file = File.temporary(experiment.name + SUFFIX)
    _copy(record, aggregates, files, Store(file.path, say("what.export")))
    with closing(sqlite3.connect(file.path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
    return file, str(say("exported.rest", data=holds))


def import_experiment(store: Store, file: File, name: str | None = None) -> Record:
    with file.path.open("rb") as stream:
        is_database = stream.read(15) == b"SQLite format 3"
    source = Store(file.path, say("what.file", file=file.name))
    if not is_database or len(names := source.names()) != 1:
        raise refusal("not_an_export", file=file.name)
    experiment = saved.load(source, names[0])
    record, files = experiment.record, source.copy_out(experiment.record, experiment.record.files)
    named = replace(record, name=checked_name(name or record.name))
    return _copy(named, experiment.analysis.aggregates, files, store)


def _copy(record: Record, aggregates: Aggregates, files: Sequence[File], target: Store) -> Record:
    """A path means nothing elsewhere, and an imported file must never open one or run a query."""
    fresh = replace(
        record, id=0, revision=0, follow=None, stale=None, history=(), is_attached=False
    )
    aggregates = replace(aggregates, plan=aggregates.plan.without_folders())
    return target.write(fresh, aggregates, entries=record.history, files=files, announce=False)
