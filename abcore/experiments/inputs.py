"""From what the user gave, and from the plan's tables, to the sources that are read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from abcore.config.plan import Plan
from abcore.config.tables import Role, TablePlan, written_tables
from abcore.core.messages import InputError, refusal
from abcore.experiments.narrowing import by_its_plan, narrowed
from abcore.ingest.columns.tables import likely_role, tables_in_use
from abcore.ingest.sources.connections import connected
from abcore.ingest.sources.database import Database, database_in, one_statement
from abcore.ingest.sources.fetching import (
    Round,
    database_source,
    tables_of,
)
from abcore.ingest.sources.files import File
from abcore.ingest.sources.inputs import Inputs, sources_of
from abcore.ingest.sources.source import Source
from abcore.ingest.sources.spark import SparkSource


def resolve_inputs(
    plan: Plan, data: object, assignments: object = None, *, spark_master: str | None = None
) -> tuple[Plan, Inputs]:
    """The plan gains any table that was given and that it did not name."""
    given = by_table(plan, data, assignments)
    if given is None:
        return plan, Inputs.of_log(data, assignments)
    plan, sources = _with_given(plan, given)
    round = Round()
    for table in (each for each in tables_in_use(plan) if each.name not in sources):
        in_spark = spark_master and _spark_source(table, spark_master)
        sources[table.name] = [in_spark] if in_spark else sources_for(table, plan, round)
    return plan, narrowed(plan, Inputs(sources))


def newer_tables(plan: Plan, data: object, assignments: object = None) -> Inputs:
    """A still copy of newer data for some of a plan's tables."""
    given = by_table(plan, data, assignments) or {}
    known = [each.name for each in plan.tables]
    for name in (name for name in given if name not in known):
        raise refusal("unplaced_file", file=name, known=known)
    plan, sources = _with_given(plan, given)
    for name in given.keys() - sources.keys():
        sources[name] = sources_for(plan.table(name), plan, Round())
    return Inputs(sources).snapshot()


def by_table(plan: Plan, data: object, assignments: object) -> dict[str, object] | None:
    """What was given, under its table's name. None for a log in a plan without tables."""
    listed = list(data) if isinstance(data, list | tuple) else [data]
    listed = [each for each in listed if each is not None]
    if isinstance(data, Mapping):
        given = {str(name): each for name, each in data.items()}
    elif plan.tables:
        given = _placed(plan, listed)
    elif listed and all(map(_is_named, listed)):
        given = dict(str(each).split("=", 1) for each in listed)
    elif len(listed) == 1 and (database := _database_at(listed[0])):
        given = dict.fromkeys(tables_of(database), listed[0])
    elif listed:
        return None
    else:
        raise refusal("no_data")
    if assignments is not None:
        named = (each.name for each in plan.tables if each.role == Role.ASSIGNMENTS)
        given[next(named, "assignments")] = assignments
    return given


def _is_named(given: object) -> bool:
    """Whether it reads NAME=FILE."""
    return isinstance(given, str) and "=" in given and not os.path.lexists(given)


def _database_at(given: object) -> Database | None:
    if not isinstance(given, str | os.PathLike) or not os.path.isfile(os.path.expanduser(given)):  # noqa: PTH111, PTH113
        return None
    return database_in(File(Path(given).name, Path(given).expanduser()))


def _placed(plan: Plan, listed: Sequence[object]) -> dict[str, object]:
    """Each goes to the table that it names, or else to the one that lacks data."""
    names = [each.name for each in plan.tables]
    lacking = [each.name for each in plan.tables if not each.has_source]
    if all(each.role != Role.EVENTS for each in plan.tables):
        lacking = ["events"]
    given: dict[str, list[object]] = {}
    for each in listed:
        is_path = isinstance(each, str | os.PathLike)
        stem = Path(str(each)).name.partition(".")[0] if is_path else ""
        if _is_named(each):
            name, path = str(each).split("=", 1)
            given.setdefault(name, []).append(path)
        elif lacking and _database_at(each):
            given |= {name: [each] for name in lacking}
        elif stem in names or len(lacking) == 1:
            given.setdefault(stem if stem in names else lacking[0], []).append(each)
        else:
            raise refusal("unplaced_file", file=each if is_path else "the frame", known=names)
    return {name: own[0] if len(own) == 1 else own for name, own in given.items()}


def _with_given(plan: Plan, given: Mapping[str, object]) -> tuple[Plan, dict[str, list[Source]]]:
    """A path goes into the plan, to be read again later. Anything else is a source at once."""
    tables, sources = {each.name: each for each in plan.tables}, {}
    has_assignments = any(each.role == Role.ASSIGNMENTS for each in plan.tables)
    for name, each in given.items():
        role = likely_role(name) if len(given) + len(plan.tables) > 1 else "events"
        role = "events" if role == "assignments" and has_assignments else role
        has_assignments |= role == "assignments" and name not in tables
        table = replace(
            tables.get(name, TablePlan(name=name, role=role)), file=None, connection=None
        )
        if not _database_at(each):
            table = replace(table, table=None, query=None, columns=())
        if isinstance(each, str | os.PathLike):
            table = replace(table, file=str(Path(each).expanduser().absolute()))
        else:
            sources[name] = _sources_in(name, each)
        tables[name] = table
    return plan.changed(tables=written_tables(tuple(tables.values()))), sources


def _sources_in(name: str, given: Any) -> list[Source]:
    try:
        return sources_of(given)
    except InputError as error:
        if error.said.code not in ("unknown_source", "no_such_file"):
            raise
        raise refusal("not_a_frame", name=name, kind=type(given).__name__) from None


def sources_for(table: TablePlan, plan: Plan, round: Round) -> list[Source]:
    """Make the sources that a table's file or connection gives."""
    if not table.has_source:
        raise refusal("table_without_source", name=table.name)
    database = connected(table.connection) if table.connection else _database_at(table.file)
    if database:
        source = database_source(table, database, round)
        return [replace(source, wanted=partial(by_its_plan, source, plan, table))]
    sources = sources_of(table.file)
    if table.table or table.query or table.columns:
        raise refusal("query_of_a_file", name=table.name)
    return sources


def _spark_source(table: TablePlan, master: str) -> Source | None:
    """Parquet, and Spark's own tables and queries. Any other file is read here, and sent over."""
    if table.connection:
        raise refusal("spark_connection", name=table.name)
    if not table.file:
        text = table.query and one_statement(table.query, "spark")
        return SparkSource.load([table.table or table.name], master, query=text)
    path = Path(table.file)
    is_parquet = path.suffix == ".parquet" or any(path.rglob("*.parquet"))
    if is_parquet:
        return SparkSource.load([table.file], master)
    SparkSource.start(master)
    return None
