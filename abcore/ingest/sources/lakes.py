"""The folders of a data lake: partitions as columns, and tables that have a log of their files."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

from abcore.core.files import Scratch
from abcore.core.messages import refusal

DELTA_LOG = "_delta_log"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def partitions_in(name: str) -> dict[str, str]:
    """Give the columns that a file's folders stand for, as Hive and Spark write them.

    >>> partitions_in("experiment=new%20cart/day=2026-03-02/part-0.parquet")
    {'experiment': 'new cart', 'day': '2026-03-02'}
    """
    pairs = (folder.partition("=") for folder in PurePosixPath(name).parts[:-1])
    return {
        unquote(column): "" if label == _NO_VALUE else unquote(label)
        for column, sign, label in pairs
        if column and sign
    }


def is_work_folder(folder: str) -> bool:
    """Writers keep unfinished files and their own records in folders such as `_temporary`."""
    return folder.startswith("_") and "=" not in folder


def require_plain_files(paths: Iterable[PurePath], where: object) -> None:
    """Refuse the files of a table whose log says which of them are still part of it."""
    for path in paths:
        if DELTA_LOG in path.parts:
            raise refusal("delta_among_files", path=where)
        if ".hoodie" in path.parts:
            raise refusal("lake_table", path=where, format="Hudi")
        if path.parent.name == "metadata" and ".metadata.json" in path.name:
            raise refusal("lake_table", path=where, format="Iceberg")


def require_outside_tables(folder: Path) -> None:
    """Refuse a folder that lies within such a table, as a partition does."""
    for parent in folder.absolute().parents:
        if (parent / DELTA_LOG).is_dir():
            raise refusal("delta_among_files.inside", path=folder, table=parent)
        if parent / "data" in (folder.absolute(), *folder.absolute().parents):
            require_plain_files(parent.glob("metadata/*.metadata.json*"), folder)


def delta_version(folder: Path) -> tuple[object, ...]:
    """Give a value that changes with each commit, without opening the table."""
    log = sorted((folder / DELTA_LOG).iterdir())
    return str(folder.absolute()), *((each.name, each.stat().st_mtime_ns) for each in log[-3:])


@lru_cache(maxsize=2)
def delta_rows(folder: Path, version: tuple[object, ...]) -> tuple[Path, Scratch]:
    """Write a Delta table's present rows to a file, which lasts while its folder is held."""
    import pyarrow as pa
    import pyarrow.parquet

    try:
        from deltalake import DeltaTable, QueryBuilder
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise refusal("needs_delta", path=folder) from None
    scratch = Scratch()
    path = scratch.path()
    try:
        query = QueryBuilder().register("log", DeltaTable(folder)).execute("SELECT * FROM log")
        rows = pa.RecordBatchReader.from_stream(query)
        with pa.parquet.ParquetWriter(path, rows.schema) as writer:
            for batch in rows:
                writer.write_batch(batch)
    except (DeltaError, pa.ArrowException) as error:
        raise refusal(
            "unreadable_file", file=folder.name, cause=str(error).splitlines()[0]
        ) from None
    return path, scratch
