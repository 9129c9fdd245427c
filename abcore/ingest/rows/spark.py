"""The scan under Spark. It partitions by user, and each partition runs the local engine's code.

Only counts and per-look sums come back to the driver. Spark has no unsigned types, so unsigned
columns travel as signed ones of the same bits.
"""

import copy
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from abcore.core.messages import InputError, refusal
from abcore.core.shards import Rows, Shards
from abcore.core.work import Progress
from abcore.ingest.rows.account import TABLE_SHIFT, tables_of
from abcore.ingest.rows.extraction import Extraction
from abcore.ingest.rows.projection import Projection
from abcore.ingest.rows.scan import Scanner
from abcore.ingest.sources.spark import spark_explained
from abcore.ingest.sources.workspace import Workspace, numbers_of

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
_ROWS_IN_A_PARTITION = 2_000_000
_FEWEST_PARTITIONS = 4
_BUCKETS_EACH = 8
_TYPES = {"BIGINT": "long", "TINYINT": "byte", "DOUBLE": "double", "VARCHAR": "string"}
"""These are Spark's names for DuckDB's types."""
_HASHES = ("key", "row_hash", "alias")
_UNSIGNED = {"reason": pa.uint8(), **dict.fromkeys(_HASHES, pa.uint64())}
_SIGNED = {"reason": pa.int8(), **dict.fromkeys(_HASHES, pa.int64())}


def scan(extraction: Extraction, progress: Progress) -> tuple[Shards[Rows], Scanner]:
    from pyspark import StorageLevel

    progress(0, "Partitioning by user in Spark")
    with spark_explained():
        _refuse_what_cannot_work(extraction)
        for projection in extraction.projections:
            projection.part.rows = projection.part.spark_frame.count()
        rows = sum(table.rows for table in extraction.tables)
        count = max(-(-rows // _ROWS_IN_A_PARTITION), _FEWEST_PARTITIONS)
        whole = reduce(lambda left, right: left.union(right), map(_typed, extraction.projections))
        by = "key" if extraction.layout.events.user else "row_hash"
        partitioned = whole.repartition(count, by).persist(StorageLevel.DISK_ONLY)

    scanner = extraction.scanner()
    first_pass = SparkShards(partitioned, count, partial(_scanned, extraction.scanner()))
    for seen in first_pass.map(lambda scanned: scanned[1]):
        scanner.merge(seen)
    # From here on every partition knows every label, so that all give it the same code.
    labelled = extraction.scanner()
    labelled.arms, labelled.labels = scanner.arms, scanner.labels
    return SparkShards(partitioned, count, lambda table: _scanned(labelled, table)[0]), scanner


def regrouped(
    shards: Shards[Rows], prepare: Callable[[Rows], Rows], by: str, rows: int
) -> Shards[Rows]:
    """Partition the rows again, by a column that `prepare` gives them."""
    from pyspark import StorageLevel

    assert isinstance(shards, SparkShards)
    load, count = shards.load, shards.partitions
    work = partial(_in_buckets, lambda table: prepare(load(table)), by, _BUCKETS_EACH * count)
    with spark_explained():
        pieces = shards.frame.mapInArrow(work, "bucket long, source long, rows binary")
        partitioned = pieces.repartition(count, "bucket").persist(StorageLevel.DISK_ONLY)
        partitioned.count()
    shards.release()
    return SparkShards(partitioned, count, _from_buckets)


def _in_buckets(
    load: Callable[[Any], Rows], by: str, buckets: int, batches: Iterator[Any]
) -> Iterator[Any]:
    """Pack a partition's rows by that column. This runs on an executor."""
    from pyspark import TaskContext

    held, context = list(batches), TaskContext.get()
    if not (held and context):
        return
    rows = load(pa.Table.from_batches(held))
    bucket = rows[by].view(np.int64) % buckets
    order = np.argsort(bucket, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(bucket[order])) + 1) if len(order) else ():
        packed = pickle.dumps({name: column[own] for name, column in rows.items()})
        piece = {"bucket": int(bucket[own[0]]), "source": context.partitionId(), "rows": packed}
        yield pa.RecordBatch.from_pylist([piece])


def _joined(pieces: list[Rows]) -> Rows:
    if len(pieces) == 1:
        return pieces[0]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _from_buckets(table: Any) -> Rows:
    packed = table.sort_by([("source", "ascending"), ("bucket", "ascending")])["rows"]
    return _joined([pickle.loads(each) for each in packed.to_pylist()])  # This job's own.


def _refuse_what_cannot_work(extraction: Extraction) -> None:
    """These need all of a column in one place."""
    plan = extraction.layout.plan
    if any(metric.cap and metric.cap.has_percentile for metric in plan.metrics):
        raise refusal("spark_percentile")
    if any(each.time and each.time.start for each in extraction.projections):
        raise refusal("spark_yearless")
    for projection in (each for each in extraction.projections if not each.plan.data.decimal):
        frame = projection.part.spark_frame
        for column in projection.definitions.parsed_columns:
            name = projection.part.cell(column).sql
            is_text = dict(frame.dtypes).get(name) == "string"
            if is_text and frame.filter(frame[name].contains(",")).take(1):
                raise refusal("spark_commas", column=column)


def _typed(projection: Projection) -> Any:
    """The Spark frame of a projection's rows."""
    from pyspark.sql import functions

    columns = projection.columns.items()
    types = {name: _TYPES[kind.removeprefix("U")] for name, (_, kind) in columns}
    types |= {"place": "long", "holds_outcomes": "boolean"}
    # A negative place tells rows apart, and says that they have no line to report.
    place = -1 - (projection.number << TABLE_SHIFT) - functions.monotonically_increasing_id()
    query = f"SELECT {projection.select} FROM {projection.relation}"
    work = partial(_projected, query, projection.layout.holds_outcomes, list(types))
    schema = ", ".join(f"{name} {kind}" for name, kind in types.items())
    return projection.part.spark_frame.withColumn("place", place).mapInArrow(work, schema)


def first_match(projection: Projection, query: str) -> str | None:
    """The first text that a query of the projection's relation finds in any partition."""
    work = partial(_queried, query)
    with spark_explained():
        found = projection.part.spark_frame.mapInArrow(work, "text string").take(1)
    return str(found[0][0]) if found else None


def _queried(query: str, batches: Iterator[Any]) -> Iterator[Any]:
    workspace = Workspace()
    for batch in batches:
        for (text,) in workspace.cursor(pa.Table.from_batches([batch])).sql(query).fetchall():
            yield pa.record_batch({"text": [text]})


def _viewed(table: Any, types: dict[str, Any]) -> dict[str, Any]:
    """A table's columns, some of them with their bits read as another type."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    return columns | {
        name: columns[name].view(kind) for name, kind in types.items() if name in columns
    }


def _projected(
    query: str, holds_outcomes: bool, names: Sequence[str], batches: Iterator[Any]
) -> Iterator[Any]:
    """Run the query on each batch of cells. This runs on an executor."""
    workspace = Workspace()
    for batch in batches:
        cells = pa.Table.from_batches([batch.drop_columns("place")])
        result: Any = workspace.cursor(cells).sql(query)
        columns = _viewed(result.to_arrow_table(), _SIGNED)
        columns["place"] = batch["place"]
        columns["holds_outcomes"] = pa.repeat(holds_outcomes, len(batch))
        yield pa.record_batch({name: columns[name] for name in names})


def _scanned(model: Scanner, table: Any) -> tuple[Rows, Scanner]:
    """Scan a partition's rows with a copy of `model`. This runs on an executor."""
    scanner = copy.deepcopy(model)
    table = table.sort_by([("place", "descending")])
    pieces = []
    numbers = tables_of(table["place"].to_numpy())
    for number in np.unique(numbers).tolist():
        own = table.filter(numbers == number)
        holds_outcomes = own["holds_outcomes"][0].as_py()
        columns = _viewed(own.drop_columns("holds_outcomes"), _UNSIGNED)
        places, batch = numbers_of(columns.pop("place")), pa.record_batch(columns)
        pieces.append(scanner.rows(batch, places, table=number, holds_outcomes=holds_outcomes))
    return _joined(pieces), scanner


def _on_partition(work: Callable[[Any], object], batches: Iterator[Any]) -> Iterator[Any]:
    """Yield one row with the partition's number and its result or refusal.

    This runs on an executor.
    """
    from pyspark import TaskContext

    held = list(batches)
    if not held:
        return
    try:
        outcome = work(pa.Table.from_batches(held))
    except InputError as error:
        outcome = error
    context = TaskContext.get()
    number = pa.array([context and context.partitionId()], pa.int64())
    yield pa.record_batch({"number": number, "result": [pickle.dumps(outcome)]})


@dataclass(frozen=True)
class SparkShards(Shards[T]):
    frame: Any
    partitions: int
    load: Callable[[Any], T]

    def __len__(self) -> int:
        return self.partitions

    def map(self, function: Callable[[T], U]) -> Iterator[U]:
        load = self.load  # The frame itself cannot be sent to an executor.
        work = partial(_on_partition, lambda table: function(load(table)))
        with spark_explained():
            results = sorted(self.frame.mapInArrow(work, "number long, result binary").collect())
        for _, result in results:
            outcome = pickle.loads(result)  # From this job's own executors.
            if isinstance(outcome, InputError):
                raise outcome
            yield outcome

    def consume(self, function: Callable[[T], tuple[U, V]]) -> "tuple[Shards[U], Iterator[V]]":
        load = self.load
        made = SparkShards(self.frame, self.partitions, lambda table: function(load(table))[0])
        return made, self.map(lambda shard: function(shard)[1])

    def derive(self, function: Callable[[T], U]) -> "Shards[U]":
        load = self.load
        return SparkShards(self.frame, self.partitions, lambda table: function(load(table)))

    def release(self) -> None:
        self.frame.unpersist()
