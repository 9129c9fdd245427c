"""Parquet under Spark, read as the local engine reads it."""

from typing import Any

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
