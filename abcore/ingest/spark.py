"""Logs that outgrow one machine. Spark partitions by user, and each partition runs the local engine's own code.

Columns are guessed from a sample. After that only counts and per-look sums come back to the driver.
"""

import contextlib
import copy
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute

from abcore.arrays import Progress
from abcore.errors import InputError, quoted
from abcore.ingest import vocabulary
from abcore.ingest.files import Scratch
from abcore.ingest.log import Prepared, RowShards
from abcore.ingest.opening import add_derived_columns
from abcore.ingest.read import Opened
from abcore.ingest.scan import Scanner
from abcore.ingest.shards import Rows
from abcore.ingest.table import SAMPLE_ROWS, Database, Table, numbers_of
from abcore.ingest.typed import open_arrow

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")
ROWS_IN_A_PARTITION = 2_000_000
_HASHES = ("key", "print")
_TYPES = {"arm": "string", "segment": "string", "reason": "byte", "is_assignment": "boolean"}


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError) as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        cause = next((line for line in reversed(lines) if "Error: " in line), lines[0] if lines else "")
        raise InputError(
            f"Spark failed: {quoted(cause, 300)}. Check the path or table, that Java is installed, and that abcore is "
            "installed on the executors."
        ) from None


def load(names: Sequence[str], master: str) -> Any:
    """Parquet paths or tables, stacked. A local master is bound to loopback."""
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise InputError("--engine spark needs PySpark and Java. Install abcore with its 'spark' extra.") from None
    builder = SparkSession.Builder().appName("abcore").master(master).config("spark.log.level", "OFF")
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        loopback = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
        builder = builder.config(map={**loopback, "spark.ui.enabled": False, "spark.ui.showConsoleProgress": False})
    with _explained():
        session = SparkSession.getActiveSession() or builder.getOrCreate()
        frames = [
            session.read.parquet(name)
            if "/" in name or name.endswith(".parquet") or Path(name).exists()
            else session.table(name)
            for name in names
        ]
        return reduce(lambda left, right: left.unionByName(right), frames)


def _sample(frame: Any, name: str, database: Database) -> tuple[Any, Table]:
    """The frame with columns c0, c1, ..., and its first rows plus one for each experiment and event that it holds."""
    numbered = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))
    pieces = [numbered.limit(SAMPLE_ROWS).toArrow()]
    if not pieces[0].num_rows:
        raise InputError(f"{quoted(name)} has no rows. Check the path, the table or the filters.")
    for names in (vocabulary.EXPERIMENT, vocabulary.EVENT):
        for column in vocabulary.ranked(frame.columns, names)[:1]:
            pieces.append(numbered.dropDuplicates([f"c{frame.columns.index(column)}"]).limit(500).toArrow())
    table = Table([open_arrow(name, pa.concat_tables(pieces).rename_columns(frame.columns), database)], database)
    add_derived_columns(table)
    return numbered, table


def open_spark(events: Any, assignments: Any = None, name: str = "Spark DataFrame") -> Opened:
    database = Database(Scratch())
    with _explained():
        frames, tables = zip(
            *(_sample(each, name, database) for each in (events, assignments) if each is not None), strict=True
        )
    return Opened(tables[0], tables[1] if assignments is not None else None, scan=partial(_scan, frames))


def _refuse_what_cannot_work(frames: Sequence[Any], prepared: Prepared) -> None:
    """These need all of a column in one place."""
    options = prepared.layout.options
    if options.sheet:
        raise InputError("--sheet is for workbooks, and cannot be used with Spark. Leave it out.")
    if any(each.cap and each.cap.is_percent for each in options.measurements):
        raise InputError("--cap as a percentile would bring values back from Spark. Give it a number.")
    if any(each.time and "without a year" in each.time.described for each in prepared.projections):
        raise InputError(
            "--time names dates without a year, which follow file order, and Spark keeps none. Add the years."
        )
    for frame, table in zip(frames, prepared.tables, strict=True):
        for column in {measure.column for measure in prepared.columns if measure.column and not options.decimal}:
            cell = table.parts[0].cell(column)
            if dict(frame.dtypes).get(cell.sql) == "string" and frame.filter(frame[cell.sql].contains(",")).take(1):
                raise InputError(
                    f"The column {quoted(column)} is text with commas. With Spark, give its "
                    "decimal mark with --decimal."
                )


def _project(query: str, is_assignment: bool, names: Sequence[str], batches: Iterator[Any]) -> Iterator[Any]:
    """On an executor. Spark has no unsigned types, so hashes travel as signed ones."""
    database = Database(Scratch())
    for batch in batches:
        result: Any = database.cursor(pa.Table.from_batches([batch.drop_columns("place")])).sql(query)
        result = result.to_arrow_table()
        columns = {name: result[name].combine_chunks() for name in result.column_names}
        columns |= {name: columns[name].view(pa.int64()) for name in _HASHES}
        columns |= {
            "reason": columns["reason"].view(pa.int8()),
            "place": batch["place"],
            "is_assignment": pa.repeat(is_assignment, len(batch)),
        }
        yield pa.record_batch([columns[name] for name in names], names=list(names))


def _rows(model: Scanner, table: Any) -> tuple[Rows, Scanner]:
    """On an executor: a partition's rows, by a scanner that starts as `model` is."""
    scanner, pieces = copy.deepcopy(model), []
    table = table.sort_by([("place", "descending")])
    for is_assignment in (False, True):
        own = table.filter(pa.compute.equal(table["is_assignment"], is_assignment))
        columns = {name: own[name].combine_chunks() for name in own.column_names if name != "is_assignment"}
        columns |= {name: columns[name].view(pa.uint64()) for name in _HASHES} | {
            "reason": columns["reason"].view(pa.uint8())
        }
        places = numbers_of(columns.pop("place"))
        pieces.append(scanner.rows(pa.record_batch(columns), places, is_assignments=is_assignment))
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}, scanner


def _on_partition(work: Callable[[Any], object], batches: Iterator[Any]) -> Iterator[Any]:
    from pyspark import TaskContext

    if held := list(batches):
        try:
            outcome = work(pa.Table.from_batches(held))
        except InputError as error:
            outcome = error
        context = TaskContext.get()
        yield pa.record_batch(
            {"part": pa.array([context and context.partitionId()], pa.int64()), "result": [pickle.dumps(outcome)]}
        )


@dataclass(frozen=True)
class SparkShards(Generic[T]):
    frame: Any
    partitions: int
    load: Callable[[Any], T]

    def __len__(self) -> int:
        return self.partitions

    def release(self) -> None:
        """Free Spark's disk once the sums are built."""
        self.frame.unpersist()

    def map(self, function: Callable[[T], U]) -> Iterator[U]:
        load = self.load
        with _explained():
            job = self.frame.mapInArrow(
                partial(_on_partition, lambda table: function(load(table))), "part long, result binary"
            )
            results = sorted(job.collect())
        for _, result in results:
            if isinstance(outcome := pickle.loads(result), InputError):  # From this job's own executors.
                raise outcome
            yield outcome

    def consume(self, function: Callable[[T], tuple[U, V]]) -> tuple["SparkShards[U]", Iterator[V]]:
        load = self.load
        made = SparkShards(self.frame, self.partitions, lambda table: function(load(table))[0])
        return made, self.map(lambda shard: function(shard)[1])


def _scan(frames: Sequence[Any], prepared: Prepared, progress: Progress) -> tuple[RowShards, Scanner]:
    from pyspark import StorageLevel
    from pyspark.sql import functions

    measures = list(prepared.columns.values())
    names = [
        *measures,
        *_HASHES,
        "arm",
        "time",
        "reason",
        "place",
        "is_assignment",
        *(["segment"] if prepared.layout.options.by else []),
    ]
    schema = ", ".join(f"{name} {'double' if name in measures else _TYPES.get(name, 'long')}" for name in names)
    progress(0, "Partitioning by user in Spark")
    with _explained():
        _refuse_what_cannot_work(frames, prepared)
        typed: list[Any] = []
        for frame, table, projection in zip(frames, prepared.tables, prepared.projections, strict=True):
            table.parts[0].rows = frame.count()
            select, relation = projection.queries[0]
            # A negative place tells rows apart, and says that they have no line to report.
            placed = frame.withColumn("place", -1 - functions.monotonically_increasing_id())
            typed.append(
                placed.mapInArrow(partial(_project, f"SELECT {select} FROM {relation}", bool(typed), names), schema)
            )
        rows = sum(table.parts[0].rows for table in prepared.tables)
        count = max(-(-rows // ROWS_IN_A_PARTITION), 4)
        whole = reduce(lambda left, right: left.union(right), typed)
        partitioned = whole.repartition(count, "key" if prepared.layout.user else "print").persist(
            StorageLevel.DISK_ONLY
        )

    scanner = prepared.scanner()
    for each in SparkShards(partitioned, count, partial(_rows, prepared.scanner())).map(lambda found: found[1]):
        scanner.merge(each)
    labelled = prepared.scanner()
    labelled.arms, labelled.segments = scanner.arms, scanner.segments
    return SparkShards(partitioned, count, lambda table: _rows(labelled, table)[0]), scanner
