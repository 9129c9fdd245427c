"""From what the user gave, and from the plan's tables, to the sources that are read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from abcore.config.metric import PRE_EXPERIMENT
from abcore.config.plan import Plan
from abcore.config.tables import Role, TablePlan, written_tables
from abcore.config.values import NO_COLUMN
from abcore.core.messages import InputError, refusal
from abcore.ingest.columns.tables import likely_role, tables_in_use
from abcore.ingest.sources.connections import connected
from abcore.ingest.sources.database import Database, Query, database_in
from abcore.ingest.sources.fetching import DatabaseSource
from abcore.ingest.sources.files import Extent, File
from abcore.ingest.sources.inputs import Inputs, sources_of
from abcore.ingest.sources.source import Source
from abcore.ingest.sources.spark import SparkSource

_HISTORY = timedelta(days=28)
_SLACK = timedelta(days=2)
"""A span that is asked of a database is this much wider at each end, to allow for time zones."""


def resolve_inputs(
    plan: Plan, data: object, assignments: object = None, *, spark_master: str | None = None
) -> tuple[Plan, Inputs]:
    """The plan gains any table that was given and that it did not name."""
    given = by_table(plan, data, assignments)
    if given is None:
        return plan, Inputs.of_log(data, assignments)
    plan, sources = _with_given(plan, given)
    for table in (each for each in tables_in_use(plan) if each.name not in sources):
        in_spark = spark_master and _spark_source(table, spark_master)
        sources[table.name] = [in_spark] if in_spark else sources_for(table, plan)
    return plan, Inputs(sources)


def newer_tables(plan: Plan, data: object, assignments: object = None) -> Inputs:
    """A still copy of newer data for some of a plan's tables."""
    given = by_table(plan, data, assignments) or {}
    known = [each.name for each in plan.tables]
    for name in (name for name in given if name not in known):
        raise refusal("unplaced_file", file=name, known=known)
    plan, sources = _with_given(plan, given)
    for name in given.keys() - sources.keys():
        sources[name] = sources_for(plan.table(name), plan)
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
        given = dict.fromkeys(_tables_of(database), listed[0])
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


def _tables_of(database: Database) -> list[str]:
    with database.session(60) as session:
        names = session.tables(with_views=True)
    if not names:
        raise refusal("empty_database", database=database.name)
    return names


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


def sources_for(table: TablePlan, plan: Plan) -> list[Source]:
    """Make the sources that a table's file or connection gives."""
    if not table.has_source:
        raise refusal("table_without_source", name=table.name)
    database = connected(table.connection) if table.connection else _database_at(table.file)
    if database:
        return [database_source(table, database, wanted_extent(table, plan))]
    sources = sources_of(table.file)
    if table.table or table.query or table.columns:
        raise refusal("query_of_a_file", name=table.name)
    return sources


def database_source(table: TablePlan, database: Database, wanted: Extent) -> DatabaseSource:
    """With neither a table nor a query, it reads the database's table of the same name."""
    named = table.table or table.name
    if not (table.table or table.query or table.connection):
        known = _tables_of(database)
        if named not in known and len(known) > 1:
            raise refusal("which_of_database", name=table.name, database=database.name, known=known)
        named = named if named in known else known[0]
    query = Query(table=None if table.query else named, text=table.query, columns=table.columns)
    return DatabaseSource(
        name=table.name, database=database, query=query, timeout=table.timeout, wanted=wanted
    )


def wanted_extent(table: TablePlan, plan: Plan) -> Extent:
    """Choose the days to fetch, from the plan's start and end.

    All earlier rows are wanted too where they may describe a user, and a few weeks of them where a
    metric may take its history.
    """
    design, metrics = plan.design, plan.without_declined().metrics
    describes = any(set(each.covariates) - {PRE_EXPERIMENT} for each in metrics)
    looks_back = design.breakdowns or design.cluster_column or describes
    since, until = _day(None if looks_back else plan.data.start), _day(plan.data.end)
    if since and (plan.open_to_history or any(each.has_history for each in metrics)):
        since -= _HISTORY
    if (
        table.role in (Role.ATTRIBUTES, Role.IDENTITIES)
        or not table.time
        or _needs_every_day(table, plan)
    ):
        return Extent()
    return Extent(
        time=table.time,
        since=since and since - _SLACK,
        until=until and until + _SLACK + timedelta(1),
    )


def _needs_every_day(table: TablePlan, plan: Plan) -> bool:
    """A row of any day may leave a user out, link two ids, assign a user, or be a key's first."""
    is_flat = table.role == Role.EVENTS and (table.exposure_time or plan.data.exposure_time)
    named = [table.alias, plan.data.alias, table.once_per, *(m.once_per for m in plan.metrics)]
    has_assignments = any(each.role == Role.ASSIGNMENTS for each in plan.tables)
    return bool(
        plan.exclusions
        or table.exclude_users
        or (is_flat and not has_assignments)
        or set(named) - {None, NO_COLUMN}
    )


def _day(moment: str | None) -> date | None:
    try:
        day = date.fromisoformat((moment or "")[:10])
    except ValueError:
        return None
    return day if 1970 < day.year < 9000 else None


def _spark_source(table: TablePlan, master: str) -> Source | None:
    """Parquet, and Spark's own tables and queries. Any other file is read here, and sent over."""
    if table.connection:
        raise refusal("spark_connection", name=table.name)
    if not table.file:
        text = table.query and Query(text=table.query).statement
        return SparkSource.load([table.table or table.name], master, query=text)
    path = Path(table.file)
    is_parquet = path.suffix == ".parquet" or any(path.rglob("*.parquet"))
    if is_parquet:
        return SparkSource.load([table.file], master)
    SparkSource.start(master)
    return None
