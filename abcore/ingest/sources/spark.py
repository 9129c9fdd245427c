"""Spark DataFrames as a source.

Only a sample comes back from here, and `rows.spark` scans the rest.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa

from abcore.core.messages import refusal
from abcore.ingest.sources.part import SAMPLE_ROWS, Part, arrow_part
from abcore.ingest.sources.source import Opening, Source
from abcore.ingest.sources.table import Table, open_table

_MICROSECONDS = "({0} - pmod({0}, 1000)) div 1000"
_TIMES = {
    "TIMESTAMP(NANOS,true)": f"timestamp_micros({_MICROSECONDS})",
    "TIMESTAMP(NANOS,false)": f"timestampadd(MICROSECOND, {_MICROSECONDS}, TIMESTAMP_NTZ '1970')",
}
"""SQL for a time, by the Parquet type of its number. The second is on a wall clock."""


def parquet_frame(session: Any, path: str) -> Any:
    """Read Parquet with every file's columns.

    Spark has no type for nanoseconds, so those come as numbers.
    """
    from pyspark.sql import functions

    session.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    frame = session.read.option("mergeSchema", "true").parquet(path)
    files = sorted(frame.inputFiles())
    types: dict[str, str] = {}
    numbers = {name for name, kind in frame.dtypes if kind == "bigint"}
    for file in [*files[-1:], *files[:-1]]:  # The last file most often has every column.
        if numbers <= types.keys():
            break
        types |= _types_in(session, file)
    for name in (each for each in frame.columns if types.get(each, "") in _TIMES):
        quoted = "`" + name.replace("`", "``") + "`"
        frame = frame.withColumn(name, functions.expr(_TIMES[types[name]].format(quoted)))
    return frame


def _types_in(session: Any, file: str) -> dict[str, str]:
    """Give each column's types.

    Spark's own reader is asked, since only it can reach every file system.
    """
    java = session._jvm
    path = java.org.apache.hadoop.fs.Path(java.java.net.URI(file))
    settings = session._jsparkSession.sessionState().newHadoopConf()
    footer = java.org.apache.parquet.hadoop.ParquetFileReader.readFooter(settings, path)
    fields = footer.getFileMetaData().getSchema().getFields()
    return {each.getName(): str(each.getLogicalTypeAnnotation()) for each in fields}


_MOST_LABELS_SAMPLED = 500


@contextlib.contextmanager
def spark_explained() -> Iterator[None]:
    """Spark's failures become bad input, with the line of the trace that says why."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError) as error:
        lines = [line for line in str(error).splitlines() if line.strip()] or [""]
        cause = next((line for line in reversed(lines) if "Error: " in line), lines[0])
        raise refusal("spark_failed", cause=cause) from None


@dataclass(frozen=True, eq=False)
class SparkSource(Source):
    frame: Any
    name: str = "Spark DataFrame"

    @classmethod
    def accepting(cls, given: object) -> Source | None:
        sql = sys.modules.get("pyspark.sql")  # Whoever holds a DataFrame has imported it already.
        return cls(given) if sql and isinstance(given, sql.DataFrame) else None

    @classmethod
    def start(cls, master: str) -> Any:
        builder = _session_builder(master)
        with spark_explained():
            return builder.getOrCreate()

    @classmethod
    def load(cls, names: Sequence[str], master: str, query: str | None = None) -> "SparkSource":
        """Parquet paths or tables, stacked; or a query, which as a subquery can only read."""
        session = cls.start(master)
        with spark_explained():
            if query:
                return cls(session.sql(f"SELECT * FROM (\n{query}\n) t"), names[0])
            frames = [_frame(session, name) for name in names]
            stacked = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), frames)
        return cls(stacked, Path(names[0]).name)

    def version(self) -> object:
        return self

    def open(self, opening: Opening) -> list[Part]:
        if opening.sheets:
            raise refusal("spark_sheet")
        numbered = self.frame.toDF(*(f"c{place}" for place in range(len(self.frame.columns))))
        with spark_explained():
            first_rows = _sample(numbered)
        if not first_rows.num_rows:
            raise refusal("spark_empty", name=self.name)
        sample = first_rows.rename_columns(self.frame.columns)
        return [replace(arrow_part(self.name, sample, opening.workspace), spark_frame=numbered)]


def _sample(frame: Any) -> Any:
    """The first rows, and some that fill the columns which are empty in those."""
    first = frame.limit(SAMPLE_ROWS).toArrow()
    empty = [name for name in first.column_names if first[name].null_count == len(first)]
    if not empty or len(first) < SAMPLE_ROWS:
        return first
    later = frame.dropna(how="all", subset=empty).limit(SAMPLE_ROWS // 2).toArrow()
    return pa.concat_tables([first[: SAMPLE_ROWS - len(later)], later])


def sent_to_spark(table: Table, session: Any) -> Table:
    """A table that was read here, such as a small one beside Spark's large ones."""
    if table.is_in_spark or not (table.rows and table.given_name):
        return table
    own = [name for name in table.columns if any(p.cell(name).sql in p.stored for p in table.parts)]
    pieces = []
    for part in table.parts:
        cells = ", ".join(f"{part.cell(name).text} AS c{place}" for place, name in enumerate(own))
        found = part.workspace.cursor(part.arrow).sql(f"SELECT {cells} {part.sound_rows}")
        pieces.append(found.to_arrow_table().rename_columns(own))
    with spark_explained():
        source = SparkSource(session.createDataFrame(pa.concat_tables(pieces)), table.key)
    parts = source.open(Opening(workspace=table.parts[0].workspace))
    return replace(open_table(parts, table.key, table.given_name), role=table.role)


def sample_every_label(part: Part, column: str) -> None:
    """Add to a Spark part's sample one row for each of a column's labels, however late it comes."""
    if column not in list(part.columns)[: len(part.stored)]:
        return
    place = list(part.columns).index(column)
    with spark_explained():
        examples = part.spark_frame.dropDuplicates([f"c{place}"]).limit(_MOST_LABELS_SAMPLED)
        part.arrow = pa.concat_tables([part.arrow, examples.toArrow()])
    part.rows = part.arrow.num_rows


def _session_builder(master: str) -> Any:
    """A session that is running already is used as it is. A local one is bound to loopback."""
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise refusal("spark_not_installed") from None
    builder = SparkSession.Builder()
    if SparkSession.getActiveSession():
        return builder
    builder = builder.appName("abcore").master(master).config("spark.log.level", "OFF")
    if not master.startswith("local"):
        return builder
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    return builder.config(map=settings)


def _frame(session: Any, name: str) -> Any:
    if "/" in name or name.endswith(".parquet") or Path(name).exists():
        return parquet_frame(session, name)
    return session.table(name)
